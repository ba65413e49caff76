package manual

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"voucherd/internal/loadtest"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

func promtool(t *testing.T, input []byte, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = bytes.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestAlertsAreValidFireAndHaveARunbookEntry(t *testing.T) {
	t.Parallel()
	promtool(t, nil, "check", "rules", root+"/deploy/alerts.yml")
	promtool(t, nil, "test", "rules", "testdata/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/alerts.yml"), -1) {
		wantAll(t, read(t, "docs/runbook.md"), "| `"+alert[1]+"` |")
	}
}

func TestALoadtestOnTwoInstancesShowsInTheMetrics(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		first, second := d.Serve("--reconcile-every", "200ms"), d.Serve(receiver.New(t).Flags("--roles", "api,webhooks")...)
		flags := []string{"loadtest", "--url", first.URL, "--url", second.URL + "/", "--stock", "40", "--users", "120", "--connections", "8", "--json"}
		if refused := rig.Run(t, "", append(flags, "--admin-key", "wrong")...); refused.Exit != 2 || !strings.Contains(refused.Stderr, "unauthenticated") {
			t.Fatalf("with a wrong key: exit %d\n%s", refused.Exit, refused)
		}
		run := rig.Run(t, "", append(flags, "--admin-key", rig.AdminKey, "--tokens", "--jwt-secret", rig.JWTSecret, "--rate", "400")...)
		var result loadtest.Result
		if json.Unmarshal([]byte(run.Stdout), &result) != nil || run.Exit != 0 || result.Accepted != 40 || result.Refusals["sold_out"] != 80 {
			t.Fatalf("exit %d\n%s", run.Exit, run)
		}
		if voucher := first.Voucher(result.VoucherID); voucher.Get("status") != "paused" || !strings.Contains(voucher.Get("title"), "Rehearsal") {
			t.Fatalf("the rehearsal left %s", voucher)
		}

		d.DB().MustExec(`DELETE FROM voucherd.orders WHERE id = (SELECT min(id) FROM voucherd.orders)`)
		var metrics string
		testkit.Eventually(t, "the drift to show on the instance that does not reconcile", func() bool {
			metrics = string(second.Do(rig.Request{Path: "/metrics", Key: rig.AdminKey}).Body)
			return strings.Contains(metrics, "\nvoucherd_drifting_vouchers 1\n")
		})
		promtool(t, []byte(metrics), "check", "metrics")
		wantAll(t, metrics, `voucherd_answers_total{operation="place_order",outcome="sold_out"}`, `voucherd_store_up{store="postgres"} 1`)
		if strings.Contains(metrics, "rehearsal") {
			t.Error("a label holds a voucher or a user")
		}
		for _, name := range regexp.MustCompile(`voucherd_\w+`).FindAllString(read(t, "deploy/alerts.yml"), -1) {
			wantAll(t, metrics, "\n"+name)
		}
		for _, declared := range regexp.MustCompile(`# TYPE voucherd_(\w+)`).FindAllStringSubmatch(metrics, -1) {
			wantAll(t, read(t, "docs/runbook.md"), "`"+declared[1])
		}

		missing := first.Do(rig.Request{Path: "/v1/vouchers/nothing", Header: map[string]string{"X-Request-ID": "from-the-proxy"}})
		if missing.Get("request_id") != "from-the-proxy" {
			t.Fatalf("got %s", missing)
		}
		testkit.Eventually(t, "the request id to be logged", func() bool { return strings.Contains(first.Logs(), `"request_id":"from-the-proxy"`) })
	})
}
