package chaos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/pause"
)

const entrantCount = 3

// With a limit of two, a winner can enter again.
var (
	queued = voucher{id: "queued", stock: 5, limit: 2, payWithin: "1s", hasList: true}
	drawn  = voucher{id: "drawn", stock: 8, limit: 1, payWithin: "2s", hasList: true, hasDraw: true}
	listed = []voucher{queued, drawn}
)

func isListed(voucherID string) bool { return voucherID == queued.id || voucherID == drawn.id }

// lobby is what the entrants share, so that they race for the same entries.
type lobby struct {
	mu     sync.Mutex
	visits int
	// waiting has the buyers who were last told that they wait.
	waiting []entrant
}

type entrant struct{ voucher, user string }

// visitor is one of the latest buyers. New ones have to come, since a passed offer bars a buyer for good.
func (c *client) visitor() entrant {
	const visitsForEach, latest = 3, 16
	c.lobby.mu.Lock()
	defer c.lobby.mu.Unlock()
	c.lobby.visits++
	return entrant{pick(c.dice, listed).id, fmt.Sprint("entrant-", c.lobby.visits/visitsForEach+c.dice.IntN(latest))}
}

// waiter is one of those whose last answer is oldest, or a visitor if nobody is known to wait.
func (c *client) waiter() entrant {
	c.lobby.mu.Lock()
	waiting := slices.Clone(c.lobby.waiting)
	c.lobby.mu.Unlock()
	if len(waiting) == 0 {
		return c.visitor()
	}
	return pick(c.dice, waiting[:min(len(waiting), entrantCount)])
}

func (l *lobby) note(answer operation) {
	if answer.Outcome != ok || !answer.isAboutEntry() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	who := entrant{answer.Voucher, answer.User}
	l.waiting = slices.DeleteFunc(l.waiting, func(other entrant) bool { return other == who })
	if answer.EntryStatus == "waiting" {
		l.waiting = append(l.waiting, who)
	}
}

func (e entrant) wish(to action) operation {
	return operation{Action: to, Voucher: e.voucher, User: e.user}
}

// queueUp is shop for the vouchers with a list.
func (c *client) queueUp(ctx context.Context) {
	for wish := c.nextListWish(); pause.For(ctx, between(c.dice, 5*time.Millisecond, 45*time.Millisecond)); {
		answer := c.ask(wish)
		c.lobby.note(answer)
		if !answer.undecided() || c.dice.IntN(4) == 0 {
			wish = c.wishAfter(answer)
		}
	}
}

func (c *client) nextListWish() operation {
	switch roll := c.dice.IntN(100); {
	case roll < 28:
		return c.visitor().wish(enter)
	case roll < 36:
		return c.visitor().wish(order)
	case roll < 40:
		return c.visitor().wish(pick(c.dice, []action{leave, readEntry}))
	case roll < 46:
		return c.waiter().wish(leave)
	case roll < 92:
		return c.waiter().wish(readEntry)
	case roll < 95:
		return operation{Action: readVoucher, Voucher: pick(c.dice, listed).id}
	default:
		return operation{Action: readDraw, Voucher: drawn.id}
	}
}

// wishAfter mostly follows an answer up. An order that it walks away from expires.
func (c *client) wishAfter(answer operation) operation {
	who := entrant{answer.Voucher, answer.User}
	step := func(steps ...action) operation {
		wish := who.wish(pick(c.dice, steps))
		wish.Order = answer.Order
		return wish
	}
	switch {
	case answer.undecided() || c.dice.IntN(4) == 0:
		return c.nextListWish()
	case answer.EntryStatus == "won", answer.Action == order && answer.Outcome == ok:
		return step(pay, cancel)
	case answer.IsNew && c.dice.IntN(3) == 0:
		return who.wish(leave)
	case answer.Action == pay && answer.Status == "paid" && c.dice.IntN(2) == 0:
		return step(refund)
	case answer.Action == leave, answer.Action == pay, answer.Action == cancel, answer.Action == refund:
		return who.wish(enter)
	case answer.Action == readDraw && answer.Draw.isClosed():
		return operation{Action: readTickets, Voucher: drawn.id}
	default:
		return c.nextListWish()
	}
}

// operateLists pauses the lists for a moment and restocks them. Now and then it has enough for all
// who wait without a draw, so that direct orders race with new entries.
func (c *client) operateLists(ctx context.Context) {
	stocks := map[string]int64{queued.id: c.highestStock(queued), drawn.id: c.highestStock(drawn)}
	for v, paused := queued, false; pause.For(ctx, between(c.dice, 100*time.Millisecond, 400*time.Millisecond)); {
		if !paused {
			v = pick(c.dice, listed)
		}
		paused = !paused && c.dice.IntN(6) == 0
		answer := c.ask(operation{Action: patch, Voucher: v.id, Token: c.newToken(), Stock: stocks[v.id], Paused: paused})
		switch {
		case answer.Outcome != ok || answer.Seen.Remaining > 0:
		case !v.hasDraw && c.dice.IntN(4) == 0:
			stocks[v.id] += answer.Seen.Waiting + 4
		default:
			stocks[v.id] += c.dice.Int64N(3)
		}
	}
}

// payOffers lets the lists come to rest without waiting for one offer after another to expire. It
// finds them in Postgres, since reading the log takes too much of pay_within.
func (c *client) payOffers(ctx context.Context, db *sqlx.DB) {
	for pause.For(ctx, 50*time.Millisecond) {
		// After an error the offers expire, and the check of the tables reports it.
		unpaid, _ := selectRows[orderRow](db, `SELECT voucher_id AS voucher, id::text FROM voucherd.orders WHERE status = 'unpaid'
			AND voucher_id IN (SELECT id FROM voucherd.vouchers WHERE waitlist)`)
		var payments sync.WaitGroup
		for _, row := range unpaid {
			instance := pick(c.dice, c.instances)
			payments.Go(func() { c.send(instance, operation{Action: pay, Voucher: row.Voucher, Order: row.ID}) })
		}
		payments.Wait()
	}
}

func (c *client) readEntries(s *sale) (reads []*operation) {
	for _, n := range s.list().entries {
		if n == s.list().of(n.User) {
			reads = append(reads, new(c.ask(entrant{s.id, n.User}.wish(readEntry))))
		}
	}
	return reads
}

// requiredOfLists are by request and the entry's status. That the draw is held and served is checked at rest.
var requiredOfLists = []string{"enter: waiting", "leave: left", "read entry: won"}

func listShortfall(history []*operation) (found violations) {
	seen := map[string]bool{}
	for _, o := range history {
		seen[string(o.Action)+": "+o.EntryStatus] = true
	}
	for _, due := range requiredOfLists {
		if !seen[due] {
			found.add(tooLittle, "no %q", due)
		}
	}
	return found
}
