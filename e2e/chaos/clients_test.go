package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"voucherd/internal/pause"
	"voucherd/internal/testkit/rig"
)

const shopperCount = 12

type voucher struct {
	id                   string
	stock, limit, buyers int
	payWithin, validFor  string
	hasCodes, isFree     bool
	hasList, hasDraw     bool
}

// The shoppers' stocks are small, because each run ends by selling what is left.
var (
	scarce  = voucher{id: "scarce", stock: 4, limit: 1, buyers: 30}
	free    = voucher{id: "free", stock: 40, limit: 2, buyers: 30, validFor: "1s", hasCodes: true, isFree: true}
	shopped = []voucher{
		{id: "one-each", stock: 70, limit: 1, buyers: 90, hasCodes: true},
		{id: "three-each", stock: 60, limit: 3, buyers: 20, validFor: "2s", hasCodes: true},
		{id: "pay-at-once", stock: 30, limit: 2, buyers: 30, payWithin: "1s"},
		free,
		scarce,
	}
	vouchers = slices.Concat([]voucher{rushed}, shopped, listed)
)

func (v voucher) body() string {
	body := fmt.Sprintf(`{"id": %q, "title": "Under faults", "stock": %d, "per_user_limit": %d`, v.id, v.stock, v.limit)
	if v.payWithin != "" {
		body += fmt.Sprintf(`, "pay_within": %q`, v.payWithin)
	}
	if v.validFor != "" {
		body += fmt.Sprintf(`, "valid_for": %q`, v.validFor)
	}
	if v.hasCodes {
		body += fmt.Sprintf(`, "codes": "generated", "shop_id": %q, "pay_value": 450, "currency": "EUR"`, shopOfTheTills)
	}
	if v.isFree {
		body += `, "payment": "none"`
	}
	if v.hasList {
		body += `, "waitlist": true`
	}
	if v.hasDraw {
		body += drawAtField(time.Now().Add(farAhead))
	}
	return body + "}"
}

// market is what the shoppers and the tills share, so that they race for the same orders.
type market struct {
	*recorder
	mu     sync.Mutex
	recent []operation
	// coupons has every code that a shopper was told, oldest first.
	coupons []coupon
	lobby   lobby
}

// client has its own dice, and a connection to each instance.
type client struct {
	*market
	name      string
	dice      *rand.Rand
	instances []*rig.Client
	tokens    int
}

func (m *market) newClient(w *world, name string, dice *rand.Rand, patience time.Duration) *client {
	return &client{market: m, name: name, dice: dice, instances: w.connect(patience)}
}

func (c *client) ask(o operation) operation { return c.send(pick(c.dice, c.instances), o) }

func (c *client) newToken() string {
	c.tokens++
	return fmt.Sprint(c.name, "-", c.tokens)
}

// shop mostly tries again when it gets no decision, and sometimes walks away.
func (c *client) shop(ctx context.Context) {
	for wish := c.nextWish(); pause.For(ctx, between(c.dice, 5*time.Millisecond, 75*time.Millisecond)); {
		answer := c.ask(wish)
		if answer.Outcome == ok && answer.Order != "" {
			c.remember(answer)
			c.shareCode(answer)
		}
		if !answer.undecided() || c.dice.IntN(4) == 0 {
			wish = c.nextWish()
		}
	}
}

// likelySteps are mostly those that the last known status allows.
var likelySteps = map[string][]action{
	"unpaid": {pay, pay, pay, pay, cancel, cancel, cancel, redeem, readOrder},
	"paid":   {redeem, redeem, redeem, refund, refund, refund, pay, cancel, readOrder},
	"lapsed": {refund, refund, redeem, pay, readOrder},
}

func (c *client) nextWish() operation {
	var token string
	if c.dice.IntN(3) > 0 {
		token = c.newToken()
	}
	v := pick(c.dice, shopped)
	known, knowsOne := c.recall()
	switch roll := c.dice.IntN(100); {
	case roll < 6:
		return operation{Action: readVoucher, Voucher: v.id}
	case roll < 44 || !knowsOne:
		return operation{Action: order, Voucher: v.id, User: fmt.Sprint("buyer-", c.dice.IntN(v.buyers)), Token: token}
	case roll < 52 && known.Action == order:
		return operation{Action: order, Voucher: known.Voucher, User: known.User, Token: known.Token}
	case roll < 60 && known.Status == "redeemed" && known.ClosingReference != "":
		return operation{Action: undo, Voucher: known.Voucher, Order: known.Order, Token: known.ClosingReference}
	}
	steps, isOpen := likelySteps[known.Status]
	if !isOpen {
		steps = []action{readOrder, readOrder, pay, cancel, redeem, refund}
	}
	return operation{Action: pick(c.dice, steps), Voucher: known.Voucher, Order: known.Order, Token: token}
}

func (c *client) remember(answer operation) {
	const kept = 12
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.recent {
		if c.recent[i].Order == answer.Order {
			c.recent[i] = answer
			return
		}
	}
	c.recent = append(c.recent[max(0, len(c.recent)+1-kept):], answer)
}

func (c *client) recall() (operation, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.recent) == 0 {
		return operation{}, false
	}
	return pick(c.dice, c.recent), true
}

// operate pauses and resumes the scarce voucher, and sometimes restocks it once it has sold out.
func (c *client) operate(ctx context.Context) {
	for stock := int64(scarce.stock); pause.For(ctx, between(c.dice, 200*time.Millisecond, 900*time.Millisecond)); {
		answer := c.ask(operation{Action: patch, Voucher: scarce.id, Token: c.newToken(), Stock: stock, Paused: c.dice.IntN(4) == 0})
		if answer.Outcome == ok && answer.Seen.Remaining == 0 {
			stock += c.dice.Int64N(3)
		}
	}
}
