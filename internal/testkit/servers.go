package testkit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"voucherd/internal/devstack"
)

// Redis starts a gate Redis from deploy/redis.conf and any further lines of config.
func Redis(t testing.TB, settings ...string) *devstack.Server {
	t.Helper()
	server, err := devstack.StartRedis(t.Context(), Config(t, settings...))
	check(t, err)
	return KillAtEnd(t, server)
}

// LogRedis starts a log Redis from deploy/log-redis.conf and any further lines of config.
func LogRedis(t testing.TB, settings ...string) *devstack.Server {
	t.Helper()
	server, err := devstack.StartLogRedis(t.Context(), Config(t, settings...))
	check(t, err)
	return KillAtEnd(t, server)
}

// Miniredis starts a miniredis whose TTLs and TIME follow the real clock, and returns its URL.
func Miniredis(t testing.TB) string {
	t.Helper()
	server, err := devstack.StartMiniredis(0)
	check(t, err)
	t.Cleanup(server.Close)
	return "redis://" + server.Addr()
}

// NATS starts a server in this process from deploy/nats.conf and any further lines of config.
func NATS(t testing.TB, settings ...string) *devstack.EmbeddedNATS {
	t.Helper()
	server, err := devstack.StartNATS(t.Context(), Config(t, settings...), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

// NATSProcess is NATS in a child process, which can be killed and frozen.
func NATSProcess(t testing.TB, settings ...string) *devstack.Server {
	t.Helper()
	server, err := devstack.StartNATSProcess(t.Context(), natsServerPath(t), Config(t, settings...))
	check(t, err)
	return KillAtEnd(t, server)
}

// NATSCluster starts three nodes. They do not advertise their addresses, or a client would go around a test's proxies.
func NATSCluster(t testing.TB) (nodes []*devstack.Server) {
	t.Helper()
	addresses := []string{FreeAddress(t), FreeAddress(t), FreeAddress(t)}
	routes := `"nats://` + strings.Join(addresses, `", "nats://`) + `"`
	for i, address := range addresses {
		settings := fmt.Sprintf("server_name: n%d\ncluster { name: test, listen: %q, routes: [%s], no_advertise: true }", i, address, routes)
		nodes = append(nodes, NATSProcess(t, settings))
	}
	return nodes
}

// Config gives a fresh folder and port to a test that calls devstack's starters itself.
func Config(t testing.TB, settings ...string) devstack.Config {
	t.Helper()
	return devstack.Config{Dir: t.TempDir(), Port: FreePort(t), Settings: settings}
}

// KillAtEnd ends server with the test, in whatever state the test left it.
func KillAtEnd(t testing.TB, server *devstack.Server) *devstack.Server {
	t.Cleanup(func() {
		if err := server.Kill(); err != nil {
			t.Error(err)
		}
	})
	return server
}
