package resilience_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// Both need escaping in a URL, and both hold secretPart.
const (
	password      = "right/Zq8secret@%,1"
	wrongPassword = "wrong/Zq8secret@%,1"
	secretPart    = "Zq8secret"
)

func withPassword(t *testing.T, address, password string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	rig.Check(t, err)
	parsed.User = nil
	return strings.Replace(parsed.String(), "://", "://voucherd:"+url.QueryEscape(password)+"@", 1)
}

// secureRedis demands a user, a password and a client certificate.
func secureRedis(t *testing.T, c certificates, start func(testing.TB, ...string) *devstack.Server) string {
	t.Helper()
	port := testkit.FreePort(t)
	start(t, fmt.Sprint("tls-port ", port), fmt.Sprintf("tls-cert-file %q\ntls-key-file %q\ntls-ca-cert-file %q", c.cert, c.key, c.ca),
		"user default off", "user voucherd on >"+password+" ~* &* +@all")
	files := url.Values{"ca_file": {c.ca}, "cert_file": {c.cert}, "key_file": {c.key}}
	return withPassword(t, fmt.Sprintf("rediss://127.0.0.1:%d?%s", port, files.Encode()), password)
}

func secureNATS(t *testing.T, c certificates) string {
	t.Helper()
	server := testkit.NATSProcess(t, fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }", c.cert, c.key, c.ca),
		fmt.Sprintf("authorization { user: voucherd, password: %q }", password))
	return withPassword(t, "tls://"+server.Addr(), password)
}

// securePostgres turns a running server into one that takes TLS connections only.
func securePostgres(t *testing.T, c certificates) string {
	t.Helper()
	server := testkit.Postgres(t)
	data := filepath.Join(server.Dir(), "data")
	info, err := os.Stat(data)
	rig.Check(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	put := func(name string, content []byte, err error) {
		rig.Check(t, err)
		rig.Check(t, os.WriteFile(filepath.Join(data, name), content, 0o600))
		rig.Check(t, os.Chown(filepath.Join(data, name), int(owner.Uid), int(owner.Gid)))
	}
	cert, err := os.ReadFile(c.cert)
	put("server.crt", cert, err)
	key, err := os.ReadFile(c.key)
	put("server.key", key, err)
	put("pg_hba.conf", []byte("hostssl all all 127.0.0.1/32 scram-sha-256\n"), nil)
	db := (&rig.Deployment{T: t, PostgresURL: server.URL()}).DB()
	for _, statement := range []string{"ALTER ROLE voucherd PASSWORD '" + password + "'", "ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()"} {
		_, err := db.ExecContext(t.Context(), statement)
		rig.Check(t, err)
	}
	address := withPassword(t, "postgres://"+server.Addr()+"/postgres?sslmode=verify-full&sslrootcert="+url.QueryEscape(c.ca), password)
	secured := (&rig.Deployment{T: t, PostgresURL: address}).DB()
	testkit.Eventually(t, "Postgres to speak TLS", func() bool { return secured.PingContext(t.Context()) == nil })
	return address
}

func TestTLSAndCredentials(t *testing.T) {
	t.Parallel()
	c, strangers := newCertificates(t), newCertificates(t)
	gate, logRedis, nats, postgres := secureRedis(t, c, testkit.Redis), secureRedis(t, c, testkit.LogRedis), secureNATS(t, c), securePostgres(t, c)
	natsFiles := []string{"--nats-ca", c.ca, "--nats-cert", c.cert, "--nats-key", c.key}
	d := &rig.Deployment{T: t, Broker: rig.JetStream, RedisURL: gate, LogURL: nats, PostgresURL: postgres}
	reconcile := func(flags ...string) rig.Result {
		return rig.Run(t, "", slices.Concat([]string{"reconcile", "--deep"}, d.Flags(), natsFiles, flags)...)
	}
	noSecret := func(text string) {
		if strings.Contains(text, secretPart) {
			t.Errorf("a password is printed:\n%s", text)
		}
	}

	for _, broker := range []string{rig.JetStream, rig.RedisStreams} {
		flags := slices.Concat(natsFiles, []string{"--broker", broker, "--log-redis", logRedis, "--log-level", "debug"})
		instance := d.Serve(flags...)
		order := newSale(t, instance.Client, "sale", 10).sell(3)
		testkit.Eventually(t, "the order to be in Postgres", func() bool {
			return instance.Do(rig.Request{Path: "/v1/orders/" + order, Key: rig.AdminKey}).Outcome() == "200"
		})
		if result := reconcile(flags...); result.Exit != 0 {
			t.Errorf("reconcile on %s: %s", broker, result)
		}
		instance.Stop()
		noSecret(instance.Logs())
		// The next broker's log is another one.
		d.FlushGate()
		_, err := d.DB().ExecContext(t.Context(), "DROP SCHEMA voucherd CASCADE")
		rig.Check(t, err)
	}

	distrust := func(address string) string {
		return strings.Replace(address, url.QueryEscape(c.ca), url.QueryEscape(strangers.ca), 1)
	}
	for _, wrong := range []struct{ broker, flag, value, reason string }{
		{rig.JetStream, "--redis", withPassword(t, gate, wrongPassword), "WRONGPASS"},
		{rig.RedisStreams, "--log-redis", withPassword(t, logRedis, wrongPassword), "WRONGPASS"},
		{rig.JetStream, "--nats", withPassword(t, nats, wrongPassword), "Authorization Violation"},
		{rig.JetStream, "--postgres", withPassword(t, postgres, wrongPassword), "password authentication failed"},
		{rig.JetStream, "--redis", distrust(gate), "unknown authority"},
		{rig.JetStream, "--nats-ca", strangers.ca, "unknown authority"},
		{rig.JetStream, "--postgres", distrust(postgres), "unknown authority"},
		{rig.JetStream, "--redis", "redis://voucherd:" + wrongPassword + "@127.0.0.1", "percent-encoded"},
		{rig.JetStream, "--nats", "nats://voucherd:" + wrongPassword + "@127.0.0.1", "percent-encoded"},
		{rig.JetStream, "--postgres", "postgres://voucherd:" + wrongPassword + "@127.0.0.1/postgres", "percent-encoded"},
	} {
		flags := slices.Concat(natsFiles, []string{"--broker", wrong.broker, wrong.flag, wrong.value})
		result := reconcile(flags...)
		if result.Exit != 2 {
			t.Errorf("a wrong %s: exit %d, want 2", wrong.flag, result.Exit)
		}
		rig.Mentions(t, result.String(), strings.TrimSuffix(wrong.flag, "-ca"), wrong.reason)
		noSecret(result.String())

		instance := d.Prepare(flags...)
		instance.Start()
		instance.AwaitLogs(t, wrong.reason)
		instance.Kill()
		noSecret(instance.Logs())
	}
}
