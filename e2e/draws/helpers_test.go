// Package draws tests a draw from its entries to its proof, on a local beacon with a key of its own.
package draws

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	voucherID       = "sneakers"
	stock, entrants = 4, 12
)

// openDraw creates the voucher with its draw far ahead, and has all enter.
func openDraw(t *testing.T, i *rig.Instance) (buyerOf map[domain.Ticket]string) {
	t.Helper()
	i.Create(fmt.Sprintf(`{"id":%q,"title":"t","stock":%d,"pay_within":"1h","draw_at":"2200-01-01T00:00:00Z"}`, voucherID, stock))
	return enterAll(t, i)
}

func enterAll(t *testing.T, i *rig.Instance) (buyerOf map[domain.Ticket]string) {
	t.Helper()
	buyerOf = map[domain.Ticket]string{}
	for n := range entrants {
		buyer := "buyer-" + strconv.Itoa(n)
		buyerOf[domain.Ticket(enter(t, i, buyer).Get("ticket"))] = buyer
	}
	return buyerOf
}

func enter(t *testing.T, i *rig.Instance, buyer string) rig.Reply {
	t.Helper()
	entry := rig.Retry(func() rig.Reply { return i.Enter(voucherID, buyer) })
	if entry.Get("ticket") == "" {
		t.Fatalf("%s could not enter: %s", buyer, entry)
	}
	return entry
}

func readDraw(t *testing.T, i *rig.Instance) rig.Reply {
	t.Helper()
	return rig.Retry(func() rig.Reply { return i.Draw(voucherID) }).Want(t, "200")
}

func awaitStatus(t *testing.T, i *rig.Instance, status string) (draw rig.Reply) {
	t.Helper()
	testkit.Eventually(t, "the draw to be "+status, func() bool {
		draw = readDraw(t, i)
		return draw.Get("status") == status
	})
	return draw
}

// awaitWinners returns once every unit has a winner, in Postgres too.
func awaitWinners(t *testing.T, d *rig.Deployment, i *rig.Instance) {
	t.Helper()
	testkit.Eventually(t, "every unit to be won", func() bool { return i.Voucher(voucherID).Get("remaining") == "0" })
	d.AwaitProjected(voucherID)
}

func wantSteps(t *testing.T, d *rig.Deployment, closed, held, ordered int) {
	t.Helper()
	count := map[domain.EventType]int{}
	for _, event := range d.Events(voucherID) {
		count[event.Type]++
	}
	if count[domain.DrawClosed] != closed || count[domain.DrawHeld] != held || count[domain.VoucherOrdered] != ordered {
		t.Fatalf("the log has %v, want %d closed, %d held and %d ordered", count, closed, held, ordered)
	}
}

var failedPassesLine = regexp.MustCompile(`voucherd_failed_passes_total{worker="draw"} (\d+)`)

func awaitAnotherFailedPass(t *testing.T, i *rig.Instance) {
	t.Helper()
	count := func() (passes int) {
		metrics := i.Do(rig.Request{Path: "/metrics", Key: rig.AdminKey}).Want(t, "200")
		if match := failedPassesLine.FindSubmatch(metrics.Body); match != nil {
			passes, _ = strconv.Atoi(string(match[1]))
		}
		return passes
	}
	before := count()
	testkit.Eventually(t, "a pass of the draw to fail", func() bool { return count() > before })
}

// run fails the test unless voucherd exits with the status, and returns all that it has printed.
func run(t *testing.T, exit int, args ...string) string {
	t.Helper()
	result := rig.Run(t, "", args...)
	if result.Exit != exit {
		t.Fatalf("voucherd %s: exit %d, want %d\n%s", strings.Join(args, " "), result.Exit, exit, result)
	}
	return result.String()
}

func verify(t *testing.T, exit int, url string, flags ...string) string {
	t.Helper()
	return run(t, exit, append([]string{"draw", "verify", "--url", url, voucherID}, flags...)...)
}
