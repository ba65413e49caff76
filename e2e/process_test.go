package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func (s shop) awaitLog(t *testing.T, parts ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("a line with %q", parts), func() bool { return countLines(s.Logs(), parts...) > 0 })
}

func countLines(text string, parts ...string) (count int) {
lines:
	for line := range strings.Lines(text) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue lines
			}
		}
		count++
	}
	return count
}

func TestSIGTERMAnswersWhatIsInFlight(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		proxy := testkit.NewProxy(t, d.Log.Addr())
		s := serve(d, logThrough(d, proxy)...)
		s.flash("v", 1)
		held, release := holdOrders(t, proxy)
		answer := make(chan rig.Reply, 1)
		go func() {
			reply := s.Order("v", "alice", "k")
			for reply.Undecided() && held.Load() == 0 && t.Context().Err() == nil {
				reply = s.Order("v", "alice", "k")
			}
			answer <- reply
		}()
		testkit.Eventually(t, "the append to set out", func() bool { return held.Load() > 0 })
		s.Signal(syscall.SIGTERM)
		testkit.Eventually(t, "the port to close", func() bool { return s.Do(rig.Request{Path: "/healthz"}).Err != nil })
		release()

		id := (<-answer).Want(t, "201").Get("id")
		rig.Equal(t, "the exit status", s.Wait(), 0)
		rig.Equal(t, "the order in the log", d.Events("v")[1].OrderID.String(), id)
	})
}

func TestServeWaitsForItsStores(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		address, err := url.Parse(d.PostgresURL)
		rig.Check(t, err)
		postgres := testkit.NewProxy(t, address.Host)
		postgres.Refuse(true)
		address.Host = postgres.Addr()
		rig.Check(t, d.Gate.Stop())
		rig.Check(t, d.Log.Stop())

		s := shop{d.Prepare("--postgres", address.String())}
		s.Start()
		complaints := [][]string{{"the gate", d.Gate.Addr(), "set --redis"}, {"the log", d.Log.Addr(), "set " + d.Flags()[2]}}
		for _, complaint := range complaints {
			s.awaitLog(t, complaint...)
		}
		rig.Check(t, d.Gate.Start(t.Context()))
		rig.Check(t, d.Log.Start(t.Context()))
		s.AwaitReady()
		for _, complaint := range append(complaints, []string{"Postgres", "set --postgres"}) {
			rig.Equal(t, fmt.Sprint("lines with ", complaint), countLines(s.Logs(), complaint...), 1)
		}

		s.flash("v", 2)
		id := s.win(t, "v", "alice")
		s.step("v", id, "pay").Want(t, "200")
		contains(t, s.Do(rig.Request{Path: "/v1/orders", Key: rig.AdminKey}).Want(t, "unavailable").Get("detail"), "Postgres")
		postgres.Refuse(false)
		wantBooks(t, d, "v", map[string]string{id: "alice"}, 1, s)
	})
}

func TestServeRefusesBadFlags(t *testing.T) {
	t.Parallel()
	for flags, named := range map[string]string{
		"":                                "--admin-key",
		"--admin-key k --service-key k":   "--service-key",
		"--admin-key k --broker redis":    "--log-redis",
		"--admin-key k --rate-limit 20":   "--rate-limit",
		"--admin-key k --timezone Peking": "--timezone",
	} {
		result := rig.Run(t, "", strings.Fields("serve "+flags)...)
		if result.Exit == 0 || !strings.Contains(result.Stderr, named) {
			t.Errorf("serve %s: exit %d, want a complaint about %s:\n%s", flags, result.Exit, named, result)
		}
	}
}

func TestLogsAreJSONWithoutSecrets(t *testing.T) {
	t.Parallel()
	const gatePassword, logPassword, wrongPassword, wrongKey = "gate-s3cret", "log-s3cret", "postgres-s3cret", "mistyped-s3cret"
	gate, log := testkit.Redis(t, "requirepass "+gatePassword), testkit.NATSProcess(t, `authorization { token: "`+logPassword+`" }`)
	postgres, err := url.Parse(testkit.Database(t))
	rig.Check(t, err)
	postgres.User = url.UserPassword(postgres.User.Username(), wrongPassword)
	d := &rig.Deployment{
		T: t, Broker: rig.JetStream, PostgresURL: postgres.String(),
		RedisURL: "redis://:" + gatePassword + "@" + gate.Addr(), LogURL: "nats://" + logPassword + "@" + log.Addr(),
	}
	rig.Check(t, log.Stop())
	s := shop{d.Prepare("--log-level", "debug")}
	s.Start()
	s.awaitLog(t, "set --nats")
	rig.Check(t, log.Start(t.Context()))
	s.AwaitReady()

	token := rig.Token(t, "alice")
	s.flash("v", 1)
	s.post("/v1/vouchers/v/orders", token, "")
	refused := s.get("/v1/orders", wrongKey).Want(t, "unauthenticated")
	rig.Check(t, gate.Kill())
	replies := s.Order("v", "bob").Want(t, "unavailable").String() + s.Do(rig.Request{Path: "/v1/vouchers"}).Want(t, "unavailable").String()
	rig.Equal(t, "the exit status", s.Stop(), 0)

	contains(t, s.Logs(), refused.Get("request_id"), "set --postgres")
	for _, secret := range []string{"s3cret", rig.AdminKey, rig.ServiceKey, rig.JWTSecret, token} {
		rig.Equal(t, "lines with "+secret, countLines(s.Logs()+replies, secret), 0)
	}
	for line := range strings.Lines(s.Logs()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}
