package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"voucherd/internal/pause"
)

const shopOfTheTills = "cafe"

var tills = []string{"till-0", "till-1", "till-2"}

// coupon is an order with its code, if it has one yet.
type coupon struct{ voucher, order, code string }

func couponOf(answer operation) coupon { return coupon{answer.Voucher, answer.Order, answer.Code} }

func (c coupon) shownAt(till, reference string, dice *rand.Rand) operation {
	return operation{Action: redeem, Voucher: c.voucher, Order: c.order, Code: c.code, CodeAlone: dice.IntN(2) == 0, Till: till, Token: reference}
}

func (c *client) shareCode(answer operation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer.Code != "" && !slices.Contains(c.coupons, couponOf(answer)) {
		c.coupons = append(c.coupons, couponOf(answer))
	}
}

// nextCoupon is often the newest, which Postgres may lack and the other tills want too. An old one may
// be lapsing. Now and then it is a code that nobody was given.
func (c *client) nextCoupon() coupon {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch roll := c.dice.IntN(20); {
	case roll == 0 || len(c.coupons) == 0:
		return coupon{voucher: free.id, code: fmt.Sprintf("%016X", c.dice.Uint64())}
	case roll < 8:
		return c.coupons[len(c.coupons)-1]
	default:
		return pick(c.dice, c.coupons)
	}
}

// serveAt works a till. It undoes most of its redemptions, so that good codes last through a long run.
func (c *client) serveAt(ctx context.Context, till string) {
	for ctx.Err() == nil {
		redemption := c.nextCoupon().shownAt(till, c.newToken(), c.dice)
		answer := c.insist(ctx, redemption)
		switch {
		case redemption.Order == "":
		case answer.Status == "lapsed":
			c.remember(answer) // For a shopper to refund.
		case answer.Outcome == ok || answer.undecided():
			c.haveSecondThoughts(ctx, redemption)
		}
	}
}

// haveSecondThoughts repeats and undoes a redemption, which may not have taken effect yet.
func (c *client) haveSecondThoughts(ctx context.Context, redemption operation) {
	sometimesRepeat := func(o operation) {
		if c.dice.IntN(2) == 0 {
			o.Repeats = true
			c.insist(ctx, o)
		}
	}
	sometimesRepeat(redemption)
	if c.dice.IntN(8) == 0 {
		return
	}
	c.insist(ctx, undoOf(redemption))
	sometimesRepeat(redemption)
	if c.dice.IntN(3) == 0 { // The repeated undo must leave this later redemption alone.
		later := redemption
		later.Token = c.newToken()
		c.insist(ctx, later)
		defer c.insist(ctx, undoOf(later))
	}
	sometimesRepeat(undoOf(redemption))
}

func undoOf(redemption operation) operation {
	return operation{Action: undo, Voucher: redemption.Voucher, Order: redemption.Order, Till: redemption.Till, Token: redemption.Token}
}

// insist mostly tries again when it gets no decision.
func (c *client) insist(ctx context.Context, o operation) operation {
	answer := operation{Outcome: noAnswer}
	for pause.For(ctx, between(c.dice, 5*time.Millisecond, 75*time.Millisecond)) {
		if answer = c.ask(o); !answer.undecided() || c.dice.IntN(3) == 0 {
			break
		}
	}
	return answer
}
