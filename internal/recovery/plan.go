// Package recovery turns what the gate and Postgres remember into the events that mend a log.
//
// A repair adds to the log and rewrites nothing. It begins with a VoucherRepaired, which says how many
// events follow, so a repair that dies midway leaves its voucher halted and can be made again.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// VersionStep is how far a repair's version lies, at least, beyond the highest that a store has seen. A consumer
// may have seen more than any store.
const VersionStep = 100_000_000

// Order is an order as a witness remembers it.
type Order struct {
	domain.Order
	IdempotencyKey string
	// Unconfirmed says that its last step was still in the gate's outbox.
	Unconfirmed bool
}

// Repair says what a voucher is to be after a repair.
type Repair struct {
	VoucherID string
	CommandID domain.ID
	At        domain.Time
	Reason    string
	// HighestSeen is the highest version that any store has seen. With zero, no version is skipped.
	HighestSeen int64
	Terms       domain.Terms
	// Orders are those that the log lacks, or has in another state.
	Orders []Order
	// Entries are the tickets that the log lacks, or has in another state. Draw is the furthest state of the draw
	// that a witness has seen.
	Entries []Entry
	Draw    domain.Draw
	// Resumes says that the log ends within an earlier repair.
	Resumes bool
}

// Plan is the events of one repair.
type Plan struct {
	Events []domain.Event
	// LeftOut gives the reason for each order that is not restated.
	LeftOut map[domain.ID]error
	// Altered gives the reason for each ticket that is not restored as it was.
	Altered map[domain.Ticket]error
	// DrawRestated says that the events restate the draw. DrawFault, if set, says how the draw differs from the
	// original.
	DrawRestated bool
	DrawFault    error

	repair      *Repair
	sale        *domain.Sale
	pendingDraw domain.Draw
}

// Plan works the repair out on the log's state, which it changes.
func (r *Repair) Plan(sale *domain.Sale) (*Plan, error) {
	p := &Plan{LeftOut: map[domain.ID]error{}, Altered: map[domain.Ticket]error{}, repair: r, sale: sale, pendingDraw: r.Draw}
	body, version := &domain.Repair{}, sale.Version+1
	if r.HighestSeen > 0 {
		version = (max(r.HighestSeen, sale.Version)/VersionStep + 2) * VersionStep
		body.PassesFrom, body.PassesTo = sale.Version+1, version-1
	}
	// Format 2 takes no unknown terms, and the stock may be lowered only once units have come back.
	// So the exact terms may need an event of their own, at the end.
	opening := p.withRoomForSold(r.Terms.Known())
	if err := p.add(&domain.Event{Type: domain.VoucherRepaired, Version: version, Terms: &opening, Reason: r.Reason, Repair: body}); err != nil {
		return nil, err
	}
	for _, order := range p.ordersByPriority() {
		if err := p.restate(order); err != nil {
			p.LeftOut[order.ID] = err
		}
	}
	if err := p.restateList(); err != nil {
		return nil, err
	}
	closing := p.withRoomForSold(r.Terms)
	closing.Paused = closing.Paused || p.DrawFault != nil // The shop must decide whether a faulty draw is served.
	if closing != opening {
		if err := p.add(&domain.Event{Type: domain.VoucherChanged, Version: sale.Version + 1, Terms: &closing, Reason: r.Reason}); err != nil {
			return nil, err
		}
	}
	body.FollowedBy = int64(len(p.Events) - 1)
	return p, nil
}

func (p *Plan) withRoomForSold(terms domain.Terms) domain.Terms {
	if terms.Stock != domain.Unlimited {
		terms.Stock = max(terms.Stock, domain.Count(p.sale.Sold()))
	}
	return terms
}

// ordersByPriority puts first the orders that need no unit, some of which give one back. Should the
// units run short, they go to those who have come furthest.
func (p *Plan) ordersByPriority() []*Order {
	priority := func(o *Order) int {
		switch {
		case p.unitsTakenBy(o) <= 0:
			return 0
		case o.Unconfirmed:
			return 2
		}
		return 1
	}
	orders := make([]*Order, len(p.repair.Orders))
	for i := range orders {
		orders[i] = &p.repair.Orders[i]
	}
	slices.SortFunc(orders, func(a, b *Order) int {
		return cmp.Or(cmp.Compare(priority(a), priority(b)), cmp.Compare(Progress(&b.Order), Progress(&a.Order)), cmp.Compare(a.ID, b.ID))
	})
	return orders
}

func (p *Plan) restate(o *Order) error {
	was, stock := p.statusInLog(o), p.repair.Terms.Stock
	switch {
	case o.Version == 0:
		return errors.New("its record cannot be read")
	case Progress(&o.Order) <= Progress(p.sale.ByID[o.ID]):
		return fmt.Errorf("it has become %s since the loss", was)
	case p.unitsTakenBy(o) > 0 && stock != domain.Unlimited && p.sale.Sold() >= int64(stock):
		return errors.New("its unit has been sold again since the loss")
	}
	return p.add(&domain.Event{
		Type: domain.OrderRestated, Version: p.sale.Version + 1, OrderID: o.ID, UserID: o.UserID, PayBy: o.PayBy, IdempotencyKey: o.IdempotencyKey,
		Price: p.sale.Price(), Restatement: o.Restate(was),
	})
}

func (p *Plan) statusInLog(o *Order) domain.Status {
	if logged := p.sale.ByID[o.ID]; logged != nil {
		return logged.Status
	}
	return ""
}

func (p *Plan) unitsTakenBy(o *Order) int { return unitsHeld(o.Status) - unitsHeld(p.statusInLog(o)) }

func unitsHeld(status domain.Status) int {
	if status.HoldsUnit() {
		return 1
	}
	return 0
}

// add completes an event, and keeps it if the history takes it.
func (p *Plan) add(event *domain.Event) error {
	event.VoucherID, event.CommandID, event.At = p.repair.VoucherID, p.repair.CommandID, p.repair.At
	event.Actor = domain.ByOperator
	if err := event.Check(); err != nil {
		return err
	}
	if err := p.sale.ApplyAsNext(event); err != nil {
		return err
	}
	p.Events = append(p.Events, *event)
	return nil
}

// Append writes the events, on condition that the voucher's log still ends at tail.
func (p *Plan) Append(ctx context.Context, log eventstore.Log, tail eventstore.Position) error {
	for events := range slices.Chunk(p.Events, eventstore.MaxBatch) {
		batch := eventstore.Batch{After: map[string]eventstore.Position{p.repair.VoucherID: tail}}
		for i := range events {
			batch.Entries = append(batch.Entries, eventstore.NewEntry(&events[i]))
		}
		positions, err := log.Append(ctx, batch)
		if err != nil {
			return err
		}
		tail = positions[len(positions)-1]
	}
	return nil
}

// Progress ranks two stores' states of one order by the number of steps that have led to them. If a loss has let
// an order take two paths of the same length, a spent code ranks highest, and then a kept unit. A nil order ranks
// lowest.
func Progress(order *domain.Order) int {
	if order == nil || order.Status == "" {
		return 0
	}
	const ranksOfAStep = 3
	rank := ranksOfAStep*len(order.Timeline()) + unitsHeld(order.Status)
	if order.Status == domain.Redeemed {
		rank++
	}
	return rank
}
