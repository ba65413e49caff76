package devstack_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

func TestDurableServersComeBackWithTheirData(t *testing.T) {
	t.Parallel()
	starters := map[string]func(testing.TB, ...string) *devstack.Server{
		"log Redis": testkit.LogRedis, "NATS": testkit.NATSProcess, "Postgres": testkit.Postgres,
	}
	for name, start := range starters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			remember(t, server.URL())
			endings := []struct {
				name string
				end  func() error
			}{
				{"Kill", server.Kill},
				{"Stop", server.Stop},
				{"Kill while frozen", func() error { return errors.Join(server.Freeze(), server.Kill()) }},
				{"Stop while frozen", func() error { return errors.Join(server.Freeze(), server.Stop()) }},
			}
			for _, ending := range endings {
				tree := devstack.ProcessTree(t, server.PID())
				must(t, ending.end())
				if anyAlive(tree) || server.PID() != 0 {
					t.Fatalf("%s left one of %v alive", ending.name, tree)
				}
				must(t, server.Start(t.Context()))
				if !remembers(t, server.URL()) {
					t.Fatalf("the data did not survive %s", ending.name)
				}
			}
		})
	}
}

func TestGateKeepsOnlyWhatWasSaved(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	remember(t, server.URL())
	must(t, server.Stop())
	must(t, server.Start(t.Context()))
	if remembers(t, server.URL()) {
		t.Fatal("the gate saved its data unasked")
	}

	remember(t, server.URL())
	client := redisClient(t, server.URL())
	must(t, client.Save(t.Context()).Err())
	must(t, client.FlushDB(t.Context()).Err())
	must(t, server.Kill())
	must(t, server.Start(t.Context()))
	if !remembers(t, server.URL()) {
		t.Error("the gate did not come back from its snapshot")
	}
}

func TestDeployedSettingsAreInForce(t *testing.T) {
	t.Parallel()
	gate, log := testkit.Redis(t).URL(), testkit.LogRedis(t).URL()
	for _, want := range []struct{ url, name, value string }{
		{gate, "maxmemory-policy", "noeviction"},
		{gate, "bind", "127.0.0.1"},
		{log, "maxmemory-policy", "noeviction"},
		{log, "appendonly", "yes"},
		{log, "appendfsync", "always"},
	} {
		if got := redisSetting(t, want.url, want.name); got != want.value {
			t.Errorf("%s is %q, want %q", want.name, got, want.value)
		}
	}

	embedded := testkit.FreeAddress(t)
	child := testkit.FreeAddress(t)
	testkit.NATS(t, "http: "+embedded)
	testkit.NATSProcess(t, "http: "+child)
	for _, monitor := range []string{embedded, child} {
		if !syncsAlways(t, monitor) {
			t.Errorf("the NATS monitored at %s does not sync every write", monitor)
		}
	}
}

func syncsAlways(t *testing.T, monitorAddr string) bool {
	t.Helper()
	response, err := http.Get("http://" + monitorAddr + "/jsz")
	must(t, err)
	defer response.Body.Close()
	var report struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}
	must(t, json.NewDecoder(response.Body).Decode(&report))
	return report.Config.SyncAlways
}

func TestFreezeReachesPostgresBackends(t *testing.T) {
	t.Parallel()
	server := testkit.Postgres(t)
	session, err := openPostgres(t, server.URL()).Conn(t.Context())
	must(t, err)
	defer session.Close()

	must(t, server.Freeze())
	answered := make(chan error, 1)
	go func() {
		_, err := session.ExecContext(context.Background(), "SELECT 1")
		answered <- err
	}()
	select {
	case err := <-answered:
		t.Fatalf("a frozen Postgres answered: %v", err)
	case <-time.After(200 * time.Millisecond): // only time can show that nothing happens
	}
	must(t, server.Thaw())
	must(t, <-answered)
}

func TestRedisRunsAsSentinelAndAsClusterNode(t *testing.T) {
	t.Parallel()
	primary := testkit.Redis(t)
	host, port, err := net.SplitHostPort(primary.Addr())
	must(t, err)
	config := testkit.Config(t, fmt.Sprintf("sentinel monitor gate %s %s 1", host, port))
	config.Args = []string{"--sentinel"}
	sentinel, err := devstack.StartRedis(t.Context(), config)
	must(t, err)
	testkit.KillAtEnd(t, sentinel)
	client := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr()})
	defer client.Close()
	if got := client.GetMasterAddrByName(t.Context(), "gate").Val(); len(got) != 2 || got[1] != port {
		t.Errorf("the sentinel names %v as the primary, want port %s", got, port)
	}

	node := testkit.Redis(t, "cluster-enabled yes", fmt.Sprintf("cluster-port %d", testkit.FreePort(t)))
	must(t, redisClient(t, node.URL()).ClusterInfo(t.Context()).Err())
}

func TestFailedStartsSayWhy(t *testing.T) {
	t.Parallel()
	_, err := devstack.StartRedis(t.Context(), testkit.Config(t, "no-such-setting 1"))
	wantError(t, err, "the gate's Redis", "no-such-setting")

	running := testkit.Redis(t)
	wantError(t, running.Start(t.Context()), "already running")

	taken := testkit.Config(t)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", taken.Port))
	must(t, err)
	defer listener.Close()
	_, err = devstack.StartRedis(t.Context(), taken)
	wantError(t, err, "already in use")
	_, err = devstack.StartNATS(t.Context(), taken, zerolog.Nop())
	wantError(t, err, "already in use")
}

func TestStartSparesProcessesThatAreNotItsLeftover(t *testing.T) {
	t.Parallel()
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	pid := bystander.Process.Pid

	recordPath := func(dir string) string { return filepath.Join(dir, "server.process") }
	reusedID, copiedRecord := testkit.Config(t), testkit.Config(t)
	must(t, devstack.WriteProcessFile(reusedID.Dir, pid))
	record, err := os.ReadFile(recordPath(reusedID.Dir))
	must(t, err)
	must(t, os.WriteFile(recordPath(copiedRecord.Dir), record, 0o600))
	longAgo := regexp.MustCompile(`started \d+`).ReplaceAll(record, []byte("started 1000"))
	must(t, os.WriteFile(recordPath(reusedID.Dir), longAgo, 0o600))

	for name, config := range map[string]devstack.Config{"a reused id": reusedID, "a copied folder": copiedRecord} {
		server, err := devstack.StartRedis(t.Context(), config)
		must(t, err)
		testkit.KillAtEnd(t, server)
		if devstack.IsGone(pid) {
			t.Fatalf("%s got another process killed", name)
		}
	}
}
