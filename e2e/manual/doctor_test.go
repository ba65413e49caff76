package manual

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"voucherd/internal/doctor"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/rig"
)

// examine runs doctor, and wants its exit status and findings such as "fail gate clock".
func examine(t *testing.T, d *rig.Deployment, exit int, flags []string, wants ...string) {
	t.Helper()
	result := d.MustRun(exit, append([]string{"doctor", "--json"}, flags...)...)
	var report struct{ Findings []doctor.Finding }
	rig.Check(t, json.Unmarshal([]byte(result.Stdout), &report))
	var found strings.Builder
	for _, f := range report.Findings {
		if fmt.Fprintln(&found, f.Level, f.Store, f.Check, f.Detail); (f.Level == doctor.OK) != (f.Fix == "") {
			t.Errorf("%+v: a fix belongs to each finding that is not ok", f)
		}
	}
	wantAll(t, found.String(), wants...)
}

func TestDoctorOnJetStream(t *testing.T) {
	t.Parallel()
	monitor := testkit.FreeAddress(t)
	d := &rig.Deployment{
		T: t, Broker: rig.JetStream, LogURL: testkit.NATS(t, "http: "+monitor).URL(),
		RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t),
	}
	examine(t, d, 0, nil, "unknown log sync", "warn log stream", "warn postgres migrations", "unknown gate vouchers", "ok all pairing", "warn all name")
	i := d.Serve()
	i.Create(`{"id":"v","title":"t","stock":1}`)
	d.AwaitProjected("v")
	i.Stop()
	examine(t, d, 0, []string{"--nats-monitor", monitor},
		"ok log version NATS 2.", "ok log sync", "warn log replicas", "ok log retention", "ok log clock",
		"ok gate version", "ok gate eviction", "ok gate clock", "ok postgres version", "ok postgres migrations", "ok all pairing")

	lazy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"jetstream":{"config":{"sync_interval":120000000000}}}`)
	}))
	defer lazy.Close()
	stream, err := d.JetStream().Stream(t.Context(), "VOUCHERS")
	rig.Check(t, err)
	config := stream.CachedInfo().Config
	config.MaxAge = time.Hour
	_, err = d.JetStream().UpdateStream(t.Context(), config)
	rig.Check(t, err)
	rig.Check(t, d.Redis(d.RedisURL).ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	d.DB().MustExec(`INSERT INTO voucherd.migrations (version_id, is_applied) VALUES (999, true)`)
	examine(t, d, 1, []string{"--nats-monitor", lazy.URL, "--nats-replicas", "3"},
		"fail log sync", "fail log replicas", "fail log retention", "max_age", "warn gate eviction", "fail postgres migrations")
}

func TestDoctorOnRedisStreams(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	examine(t, d, 0, nil, "ok log sync", "ok log eviction", "warn log stream")

	beacon := drand.Start(t)
	examine(t, d, 0, beacon.Flags(), "ok beacon round")
	for fault, cause := range map[drand.Fault]string{drand.Down: "502", drand.WrongRound: "another round", drand.WrongSignature: "signature"} {
		beacon.Set(fault)
		examine(t, d, 1, beacon.Flags(), "fail beacon round", cause)
	}

	d.LogURL = d.RedisURL
	rig.Check(t, d.Redis(d.RedisURL).ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru").Err())
	examine(t, d, 1, nil, "fail log apart", "fail log sync", "fail log eviction")

	ahead := miniredis.RunT(t)
	ahead.SetTime(time.Now().Add(time.Hour))
	nobody := fmt.Sprint("user:hunter2@127.0.0.1:", testkit.FreePort(t))
	d.RedisURL, d.LogURL, d.PostgresURL = "redis://"+ahead.Addr(), "redis://"+nobody, "postgres://"+nobody+"/db"
	examine(t, d, 1, nil, "fail gate clock", "ahead of", "fail log reachable", "fail postgres reachable", "unknown all pairing")
	if output := d.MustRun(1, "doctor").String(); strings.Contains(output, "hunter2") || !strings.Contains(output, "Fix: Start the server, or set --postgres") {
		t.Fatal(output)
	}
}
