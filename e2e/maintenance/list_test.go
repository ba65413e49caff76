package maintenance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// drawnSale has had a draw of five tickets for two units. One buyer of the draw has left and entered
// again, between two who came late. The copy of its log has only the first two entries.
type drawnSale struct {
	*rig.Deployment
	api          *rig.Instance
	restoreOlder func()
	// told is what the API said before the loss.
	told string
}

var listBuyers = strings.Fields("ann bob cy dee eve fay gus")

func newDrawnSale(t *testing.T, broker string, backUp backupMethod) *drawnSale {
	d := rig.New(t, broker)
	s := &drawnSale{Deployment: d, api: serve(d)}
	s.api.Create(`{"id":"sale","title":"Sale","stock":2,"pay_within":"1h","draw_at":"2200-01-01T00:00:00Z"}`)
	s.enter("ann", "bob")
	s.restoreOlder = backUp(d)
	s.enter("cy", "dee", "eve")
	s.api.DrawSoon("sale")
	testkit.Eventually(t, "the winners", func() bool { return s.api.Voucher("sale").Get("remaining") == "0" })
	for _, buyer := range listBuyers {
		if s.entry(buyer).Get("status") == "waiting" {
			rig.Retry(func() rig.Reply { return s.api.Leave("sale", buyer) }).Want(t, "200")
			s.enter("gus", buyer, "fay")
			break
		}
	}
	d.AwaitProjected("sale")
	awaitEmptyOutbox(d, "sale")
	s.told = s.tell()
	return s
}

func (s *drawnSale) enter(buyers ...string) {
	for _, buyer := range buyers {
		rig.MustEqual(s.T, "the entry of "+buyer, rig.Retry(func() rig.Reply { return s.api.Enter("sale", buyer) }).Get("status"), "waiting")
	}
}

func (s *drawnSale) entry(buyer string) rig.Reply {
	return rig.Retry(func() rig.Reply { return s.api.Entry("sale", buyer) }).Want(s.T, "200")
}

func (s *drawnSale) tell() string {
	lines := []string{get(s.api, "/v1/vouchers/sale/draw").String(), get(s.api, "/v1/vouchers/sale/draw/tickets").String()}
	for _, buyer := range listBuyers {
		lines = append(lines, s.entry(buyer).String())
	}
	return strings.Join(lines, "\n")
}

func (s *drawnSale) wantWhole() {
	s.T.Helper()
	rig.MustEqual(s.T, "the draw and the entries", s.tell(), s.told)
	s.MustRun(0, "reconcile", "--deep")
	rig.Mentions(s.T, s.MustRun(0, "log", "verify").Stdout, "tickets and randomness: 1.", "own randomness")
}

func TestAListAndItsDrawAreRecoveredFromPostgresAndSurviveARoundTrip(t *testing.T) {
	t.Parallel()
	s := newDrawnSale(t, rig.JetStream, byExport)
	s.restoreOlder()
	s.FlushGate()
	rig.Mentions(t, s.MustRun(1, "reconcile").Stdout, "entries or their last steps", "lacks the draw")
	rig.Mentions(t, s.MustRun(0, "reconcile", "--recover").Stdout, "Orders restored: 2.", "Entries restored", "The draw is restored.")
	s.wantWhole()

	rows := allRows(t, s.DB())
	byExport(s.Deployment)()
	s.FlushGate()
	s.MustRun(0, "replay")
	rig.MustEqual(t, "rows after an import and a replay", allRows(t, s.DB()), rows)
	s.wantWhole()
}

func TestAGapInAListIsClosedFromTheGateAndTheEventsAfterIt(t *testing.T) {
	t.Parallel()
	s := newDrawnSale(t, rig.RedisStreams, func(*rig.Deployment) func() { return nil })
	s.api.Kill()
	execute(t, s.DB(), `TRUNCATE voucherd.vouchers, voucherd.orders, voucherd.sales, voucherd.entries`)
	s.RemoveMessage(positionOf(s.Deployment, "sale", 4))
	reconcile(s.Deployment, 0, "sale", "--recover")
	s.api = serve(s.Deployment)
	s.wantWhole()
}

func TestAcceptingALogKeepsTheDrawAndSavesTheEntries(t *testing.T) {
	t.Parallel()
	s := newDrawnSale(t, rig.RedisStreams, byExport)
	draw, ticket := get(s.api, "/v1/vouchers/sale/draw").String(), s.entry("fay").Get("ticket")
	s.restoreOlder()
	rig.Mentions(t, s.MustRun(1, "reconcile", "--accept-log").Stdout, "entries were saved", "The draw was kept", "paused", "5 tickets")
	rig.MustEqual(t, "the draw", get(s.api, "/v1/vouchers/sale/draw").String(), draw)
	rig.MustEqual(t, "the status", get(s.api, "/v1/vouchers/sale").Get("status"), "paused")
	saved, err := filepath.Glob(filepath.Join(s.Dir, "voucherd-lost-sale-*.jsonl"))
	rig.Check(t, err)
	rig.MustEqual(t, "files", len(saved), 1)
	rig.Mentions(t, readFile(t, saved[0]), ticket, `"lost_draw"`)
	s.MustRun(0, "reconcile", "--deep")
	rig.Mentions(t, s.MustRun(0, "log", "verify").Stderr, "cannot be recomputed")
}

func TestReconcileFindsAndRepairsEditedEntries(t *testing.T) {
	t.Parallel()
	s := newDrawnSale(t, rig.RedisStreams, func(*rig.Deployment) func() { return nil })
	db, gate := s.DB(), s.Redis(s.RedisURL)
	rows := allRows(t, db)
	repair := func(detail string, flags ...string) {
		t.Helper()
		rig.Mentions(t, fmt.Sprint(reconcile(s.Deployment, 0, "sale", append(flags, "--repair")...).Repaired), detail)
		rig.MustEqual(t, "rows", allRows(t, db), rows)
	}
	execute(t, db, `DELETE FROM voucherd.entries WHERE user_id = 'fay'`)
	repair("4 entry rows that wait")
	execute(t, db, `DELETE FROM voucherd.entries WHERE status = 'won'`)
	repair("3 entry rows in the draw")
	execute(t, db, `UPDATE voucherd.entries SET version = 1 WHERE user_id = 'fay'`)
	repair(`postgres buyers whose entries are missing, extra or different (1): "fay"`, "--deep")
	rig.Check(t, gate.ZIncrBy(t.Context(), rig.GateKey("sale", "queue-sorted"), -1000, "fay").Err())
	repair(`redis buyers whose entries are missing, extra or different (1): "fay"`, "--deep")

	execute(t, db, `INSERT INTO voucherd.entries VALUES ('stray', 't', 'ann', 'left', false, NULL, 2, now())`)
	rig.Mentions(t, s.MustRun(0, "reconcile", "--repair").Stdout, "stray", "1 entry rows")
	rig.MustEqual(t, "rows", allRows(t, db), rows)
	rig.MustEqual(t, "the draw and the entries", s.tell(), s.told)
}
