package maintenance

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

func TestASaleMovesToTheOtherBroker(t *testing.T) {
	t.Parallel()
	for _, stores := range []string{"empty stores", "the old gate and Postgres"} {
		t.Run(stores, func(t *testing.T) {
			rig.EachBroker(t, func(t *testing.T, from *rig.Deployment) {
				api := serve(from)
				create(api, "sale", 5)
				ids := buy(t, api, "sale", "ann", "bob")
				from.AwaitProjected("sale")
				api.Kill()
				api = serve(from, "--roles", "api") // Postgres is behind at the move.
				buy(t, api, "sale", "cy")
				rig.MustEqual(t, "exit", api.Stop(), 0)
				file := from.ExportLog()

				to := rig.New(t, map[string]string{rig.JetStream: rig.RedisStreams, rig.RedisStreams: rig.JetStream}[from.Broker])
				if stores != "empty stores" {
					to.RedisURL, to.PostgresURL = from.RedisURL, from.PostgresURL
				}
				rig.Mentions(t, to.MustRun(0, "log", "import", file).Stdout, "Imported 4 events")
				rig.MustEqual(t, "the new log's export", readFile(t, to.ExportLog()), readFile(t, file))

				api = serve(to)
				rig.MustEqual(t, "the order behind a repeated key", buy(t, api, "sale", "ann")[0], ids[0])
				rig.Retry(func() rig.Reply { return api.Order("sale", "bob") }).Want(t, "already_ordered")
				step(t, api, "sale", ids[1], "pay")
				buy(t, api, "sale", "dee", "eve")
				order(api, "sale", "fay").Want(t, "sold_out")
				to.AwaitProjected("sale")
				rig.MustEqual(t, "order rows", reconcile(to, 0, "sale", "--deep").Postgres.Orders, 5)
				to.MustRun(0, "log", "verify")
			})
		})
	}
}

func TestAnInterruptedImportSellsNothingAndCanBeResumed(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		// Several orders carry the mark, since the proxy may see any one in two pieces.
		lines := saleLines(t, "sale", 2500)
		for i := 1500; i < 1510; i++ {
			lines[i] = strings.Replace(lines[i], "buyer", "halfway", 1)
		}
		file := writeLines(t, lines)
		proxied, proxy := behindProxy(d)
		var first *exec.Cmd
		killAt(t, proxy, "halfway", func() { first, _ = start(proxied, "log", "import", file) }, func() {
			rig.Check(t, first.Process.Kill())
			exitOf(first)
		})
		rig.MustEqual(t, "events in the log", len(d.Events("sale")), eventstore.MaxBatch)

		api := d.Prepare()
		api.Start()
		api.AwaitLogs(t, "an import into the log is unfinished")
		rig.MustEqual(t, "an order is left undecided", api.Order("sale", "ann").Undecided(), true)
		api.Kill()
		rig.Mentions(t, d.MustRun(1, "replay").Stderr, "unfinished")
		rig.Mentions(t, d.MustRun(1, "log", "export", "half.jsonl").Stderr, "unfinished")
		rig.Mentions(t, d.MustRun(1, "log", "backup", "half").Stderr, "unfinished")
		rig.Mentions(t, d.MustRun(1, "log", "import", fileOf(t, lines[:5])).Stderr, "unfinished", "with all its paths")

		rig.Mentions(t, d.MustRun(0, "log", "import", file).Stdout, "Imported 1501 events", "1000 more")
		rig.Mentions(t, d.MustRun(0, "log", "import", file).Stdout, "Imported 0 events")
		rig.MustEqual(t, "the export equals the file", readFile(t, d.ExportLog()) == readFile(t, file), true)
		wantRemaining(t, serve(d), "sale", 10)
	})
}

func TestImportNamesTheBadLineAndWritesNothing(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", 0)))
		before := readFile(t, d.ExportLog())
		good := saleLines(t, "sale", 0)[:1]
		good = append(good, saleLines(t, "next", 3)[:4]...)
		good = append(good, `{"end":true,"events":5}`)
		edited := func(number int, old, replacement string) []string {
			lines := slices.Clone(good)
			lines[number-1] = strings.Replace(lines[number-1], old, replacement, 1)
			return lines
		}
		for name, bad := range map[string]struct {
			lines []string
			line  int
			why   string
		}{
			"broken line":        {edited(4, "}", ""), 4, "broken"},
			"cut off":            {good[:5], 6, "cut off"},
			"wrong count":        {edited(6, "5", "7"), 6, "7 events"},
			"more after the end": {append(slices.Clone(good), good[0]), 7, "after the end"},
			"missing line":       {slices.Delete(slices.Clone(good), 2, 3), 3, "version 2 was due"},
			"newer format":       {edited(5, `"format":1`, `"format":3`), 5, "upgrade"},
			"NUL":                {edited(5, "buyer", `\u0000`), 5, "user_id"},
			"an order twice":     {edited(5, `"order_id":"1003"`, `"order_id":"1002"`), 5, "exists already"},
			"another event":      {edited(1, `"Sale"`, `"Other"`), 1, "the log holds other events"},
			"another voucher":    {saleLines(t, "next", 3), 5, "the log holds other events"},
		} {
			t.Run(name, func(t *testing.T) {
				result := within(t, d).MustRun(1, "log", "import", writeLines(t, bad.lines))
				rig.Mentions(t, result.Stderr, fmt.Sprintf("line %d:", bad.line), bad.why, "nothing was written")
			})
		}
		rig.MustEqual(t, "the log", readFile(t, d.ExportLog()), before)

		piped := rig.Command(t, d.Dir, slices.Concat([]string{"log", "import", "-"}, d.Flags())...)
		piped.Stdin = strings.NewReader("\uFEFF" + strings.Join(good, "\r\n\r\n"))
		rig.Check(t, piped.Run())
		rig.MustEqual(t, "the log after a file with BOM, CRLF and blank lines", readFile(t, d.ExportLog()), strings.Join(good, "\n")+"\n")
	})
}

func TestVerifyFindsABuyerPastTheLimit(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		rig.Mentions(t, d.MustRun(2, "log", "verify").Stderr, "creates it")
		d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", 1)))
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stdout, "2 events of 1 vouchers", "Every invariant holds")
		second := nextOrder(d.Events("sale")[1], "buyer0")
		position := d.Publish("sale", eventstore.Encode(&second))
		rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "log position "+position+":", "already_ordered")
	})
}
