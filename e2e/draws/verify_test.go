package draws

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/internal/drawcheck"
	"voucherd/internal/testkit/drand"
	"voucherd/internal/testkit/rig"
)

func TestTwoInstancesHoldOneDrawThatAnyoneCanVerify(t *testing.T) {
	t.Parallel()
	d, beacon := rig.New(t, rig.JetStream), drand.Start(t)
	i, other := d.Serve(beacon.Flags()...), d.Serve(beacon.Flags()...)
	buyerOf := openDraw(t, i)
	other.DrawSoon(voucherID)
	draw := awaitStatus(t, i, "drawn")
	awaitWinners(t, d, i)
	wantSteps(t, d, 1, 1, stock)

	ranked := slices.Collect(maps.Keys(buyerOf))
	domain.Rank(ranked, draw.Get("randomness"), func(ticket domain.Ticket) domain.Ticket { return ticket })
	for _, ticket := range ranked[:stock] {
		entry := rig.Retry(func() rig.Reply { return other.Entry(voucherID, buyerOf[ticket]) })
		rig.Retry(func() rig.Reply { return i.ReadOrder(voucherID, entry.Get("order_id")) }).Want(t, "200")
	}

	typed := " " + strings.TrimPrefix(other.URL, "http://") + "/"
	report := verify(t, 0, typed, "--beacon-chain", beacon.ChainFile, "--ticket", strings.ToUpper(string(ranked[stock])))
	rig.Mentions(t, report, "after its draw_at", fmt.Sprintf("has rank %d of %d, and the status waiting", stock+1, entrants), "PASS")
	rig.Mentions(t, verify(t, 2, i.URL), "not drand's quicknet", "--beacon-chain FILE")
	rig.Mentions(t, run(t, 2, "draw", "verify", "--url", i.URL, "unknown"), "voucher_not_found")

	// Some cases wait for a second read, so all run at once, whatever -parallel is.
	var cases sync.WaitGroup
	defer cases.Wait()
	for _, c := range doctorings(t, beacon, draw, ranked) {
		cases.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				report := verify(t, c.exit, startProxy(t, i, c.doctors...), "--beacon-chain", beacon.ChainFile)
				rig.Mentions(t, report, c.says)
				if strings.Contains(report, "\x1b") || strings.Contains(report, "\nPASS") != (c.exit == 0) {
					t.Errorf("the report is misleading: %q", report)
				}
			})
		})
	}
}

type doctoring struct {
	name    string
	exit    int
	says    string
	doctors []doctor
}

type page struct {
	Items []drawcheck.Ticket `json:"items"`
	Next  string             `json:"next"`
}

func onTickets(change func(*page)) doctor { return onRoute("/tickets", change) }

func setStatus(ticket domain.Ticket, status domain.EntryStatus) doctor {
	return onTickets(func(p *page) {
		p.Items[slices.IndexFunc(p.Items, func(t drawcheck.Ticket) bool { return t.Ticket == ticket })].Status = status
	})
}

// onRead doctors only the nth read of the tickets.
func onRead(n int64, change doctor) doctor {
	var reads atomic.Int64
	return func(path string, answer *http.Response) error {
		if strings.HasSuffix(path, "/tickets") && reads.Add(1) == n {
			return change(path, answer)
		}
		return nil
	}
}

func refuse(status int, body string) doctor {
	return func(_ string, answer *http.Response) error {
		answer.StatusCode = status
		setBody(answer, body)
		return nil
	}
}

func doctorings(t *testing.T, beacon *drand.Beacon, draw rig.Reply, ranked []domain.Ticket) []doctoring {
	round, err := strconv.Atoi(draw.Get("round"))
	rig.Check(t, err)
	closedAt, err := time.Parse(time.RFC3339, draw.Get("closed_at"))
	rig.Check(t, err)
	closedAfter := func(delay time.Duration) doctor {
		return setInDraw("draw_at", domain.TimeOf(closedAt.Add(-delay)).String())
	}
	nextSignature, nextRandomness := beacon.Sign(int64(round) + 1)
	first, lastWinner, last := ranked[0], ranked[stock-1], ranked[entrants-1]
	stranger := drawcheck.Ticket{Ticket: domain.NewTicket(), Status: domain.Waiting}
	add := onTickets(func(p *page) { p.Items = append(p.Items, stranger) })
	drop := onTickets(func(p *page) { p.Items = p.Items[1:] })
	// Two tickets that are joined by a line feed give the same digest.
	join := onTickets(func(p *page) { p.Items[1].Ticket = p.Items[0].Ticket + "\n" + p.Items[1].Ticket })
	by := func(doctors ...doctor) []doctor { return doctors }
	return []doctoring{
		{"a ticket added", 1, "lists more tickets", by(add)},
		{"a ticket dropped", 1, "lists only 11", by(drop)},
		{"a ticket swapped", 1, "its tickets give", by(drop, add)},
		{"a ticket twice", 1, "listed twice", by(onTickets(func(p *page) { p.Items[0] = p.Items[1] }))},
		{"two tickets as one", 1, "malformed", by(join, drop, setInDraw("entries", entrants-1))},
		{"an unknown status", 1, "malformed", by(setStatus(first, "\x1b[2J\nPASS"))},
		{"a ticket dropped later", 1, "between two reads", by(onRead(1, setStatus(first, domain.Waiting)), onRead(2, drop))},

		{"another winner", 1, "The first is " + string(lastWinner), by(setStatus(lastWinner, domain.Waiting), setStatus(last, domain.Won))},
		{"the best has lost", 1, "rank 1 and the status lost", by(setStatus(first, domain.Lost))},
		{"another winner in the second read", 1, "passed over for it", by(onRead(1, setStatus(first, domain.Waiting)), onRead(2, setStatus(last, domain.Won)))},
		{"a unit without a winner", 2, "outside the draw", by(setStatus(lastWinner, domain.Waiting))},
		{"a page from before its ticket won", 0, "down to rank 4", by(onRead(1, setStatus(first, domain.Waiting)))},
		{"the best has left", 0, "that have left: 1", by(setStatus(first, domain.Left), setStatus(ranked[stock], domain.Won))},

		{"another signature", 1, "signature is refused", by(setInDraw("signature", nextSignature))},
		{"other randomness", 1, "the signature gives", by(setInDraw("randomness", nextRandomness))},
		{"another round, truly signed", 1, "the round for its closing is " + draw.Get("round"),
			by(setInDraw("round", round+1), setInDraw("signature", nextSignature), setInDraw("randomness", nextRandomness))},
		{"an early closing", 1, "before its draw_at", by(closedAfter(-time.Millisecond))},
		{"a closing just on time", 0, "It closed 5s after", by(closedAfter(5 * time.Second))},
		{"a late closing", 0, "closed late, 5.001s after", by(closedAfter(5001 * time.Millisecond))},

		{"a 503 that passes", 0, "PASS", by(onRead(1, refuse(http.StatusServiceUnavailable, "")))},
		{"an error that steers the terminal", 2, "404 gone", by(refuse(http.StatusNotFound, `{"code":"gone","detail":"\u001b[2J\nPASS"}`))},
		{"another site", 2, "not voucherd's", by(refuse(http.StatusOK, "<html>"))},
	}
}
