package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
	"voucherd/internal/recovery"
	"voucherd/redisscripts"
)

// evidence is what the witnesses remember of a voucher whose log has lost events. They are Postgres,
// the gate in both layouts, the note of the halt, and the log's own events after a gap.
type evidence struct {
	fold *history.Verified
	// orders has the furthest state of each order, if the fold lacks that.
	orders map[domain.ID]recovery.Order
	// firstSeen has the lowest version at which a witness has each of them.
	firstSeen map[domain.ID]int64
	list      listEvidence
	// keysAreKnown says that the gate has given the idempotency keys. Postgres has none.
	keysAreKnown bool
	terms        []seenTerms
	// highest is the highest lost version that any witness has seen committed. completeUpTo is the highest at
	// which some witness still has every order.
	highest, completeUpTo int64
	// outboxEnd is the version of the last event that the gate has proposed.
	outboxEnd int64
}

// gatherEvidence needs the gate to be halted, so that it does not change while it is read.
func (c *comparison) gatherEvidence(ctx context.Context, fold *history.Verified) (*evidence, error) {
	e := &evidence{
		fold: fold, orders: map[domain.ID]recovery.Order{}, firstSeen: map[domain.ID]int64{}, list: newListEvidence(&c.deep.tickets),
		outboxEnd: c.gate.Version,
	}
	for _, mark := range c.noted.Marks {
		e.considerMark(mark, false)
	}
	c.gatherFromPostgres(e)
	for _, gather := range []func(context.Context, *evidence) error{c.gatherFromEarlierGate, c.gatherFromGate, c.gatherFromLogAfterGap} {
		if err := gather(ctx, e); err != nil {
			return nil, err
		}
	}
	e.endStaleTickets()
	if fold.State.Version == 0 && len(e.terms) == 0 {
		e.considerTerms("the note of its halt", c.noted.Terms, 0)
	}
	return e, nil
}

// isLost says whether the log lacks the mark's event, and no finished repair has dealt with that.
func (e *evidence) isLost(mark domain.Mark) bool {
	return !e.isOutdated(mark) && (slices.Contains(e.fold.Lacks, mark) || e.fold.State.PassedOver(mark.Version))
}

// isOutdated says that a store is from before a finished repair, which has restated or given up
// whatever it has.
func (e *evidence) isOutdated(mark domain.Mark) bool { return mark.Version < e.fold.RepairedAt }

// considerMark records how far a store has come, and reports whether the log has lost that event.
func (e *evidence) considerMark(mark domain.Mark, hasEveryOrder bool) bool {
	if !e.isLost(mark) {
		return false
	}
	e.highest = max(e.highest, mark.Version)
	if hasEveryOrder {
		e.completeUpTo = max(e.completeUpTo, mark.Version)
	}
	return true
}

// consider keeps a witness's state of an order if the log lacks it and it is the furthest so far. An
// order with the version zero is one whose record could not be read.
func (e *evidence) consider(order *domain.Order, unconfirmed bool) {
	if first := e.firstSeen[order.ID]; first == 0 || order.Version > 0 && order.Version < first {
		e.firstSeen[order.ID] = order.Version
	}
	known, isKnown := e.orders[order.ID]
	further := cmp.Compare(recovery.Progress(order), recovery.Progress(&known.Order))
	switch {
	case covers(e.fold.State.ByID[order.ID], order), order.Version == 0 && e.fold.State.ByID[order.ID] != nil:
	case !isKnown, known.Version == 0, order.Version > 0 && (further > 0 || further == 0 && known.Unconfirmed):
		e.orders[order.ID] = recovery.Order{Order: *order, IdempotencyKey: known.IdempotencyKey, Unconfirmed: unconfirmed}
	}
}

func (e *evidence) rememberKey(orderID domain.ID, key string) {
	if order, isLost := e.orders[orderID]; isLost && key != "" {
		order.IdempotencyKey = key
		e.orders[orderID] = order
	}
}

// covers says whether the log has every step of an order that a witness has seen.
func covers(logged, seen *domain.Order) bool {
	if logged == nil || logged.UserID != seen.UserID {
		return false
	}
	inLog := logged.Timeline()
	steps := seen.Timeline()[1:] // The time at which it was placed may be a stand-in.
	return !slices.ContainsFunc(steps, func(step domain.Milestone) bool { return !slices.Contains(inLog, step) })
}

func (c *comparison) gatherFromPostgres(e *evidence) {
	if c.postgres == nil {
		return
	}
	voucher := &c.postgres.Voucher
	if !e.considerMark(voucher.Mark, int64(len(c.deep.postgres)) >= voucher.Orders) {
		return
	}
	e.considerTerms(inPostgres, &voucher.Terms, voucher.TermsVersion)
	for _, order := range c.deep.postgres {
		e.consider(&order, false)
	}
	c.gatherListFromPostgres(&e.list)
}

// gatherFromEarlierGate also reads a gate whose mark is at the log's end, since its outbox may hold acknowledged
// orders.
func (c *comparison) gatherFromEarlierGate(ctx context.Context, e *evidence) error {
	mark := c.gate.EarlierMark
	if e.considerMark(mark, true) {
		e.considerTerms(inGate, c.gate.EarlierTerms, mark.Version)
	} else if mark.Version == 0 || mark != e.fold.State.Mark {
		return nil
	}
	return ignoreDamage(c.Reconciler.Gate.EarlierOrders(ctx, c.VoucherID, func(order domain.Order) {
		e.consider(&order, order.Version > mark.Version)
	}))
}

func (c *comparison) gatherFromGate(ctx context.Context, e *evidence) error {
	mark := c.gate.Mark.Mark
	if e.isOutdated(mark) {
		return nil
	}
	trustOutbox := !c.outboxHasBeenOvertaken(e)
	readable := map[domain.ID]bool{}
	err := c.Reconciler.Gate.Orders(ctx, c.VoucherID, func(order domain.Order) {
		if inOutbox := order.Version > mark.Version; trustOutbox || !inOutbox {
			e.consider(&order, inOutbox)
		}
		if order.Version > 0 {
			readable[order.ID] = true
		}
	})
	if err := ignoreDamage(err); err != nil {
		return err
	}
	hasEveryOrder := int64(len(readable)) >= max(c.gate.Orders, c.gate.Mark.Orders)
	if e.considerMark(mark, hasEveryOrder) {
		e.considerTerms(inGate, c.gate.Terms, c.gate.Mark.TermsVersion)
	}
	for _, chunk := range c.gate.Outbox { // A change is acknowledged before it leaves the outbox.
		for i := 0; i < len(chunk.Events) && trustOutbox; i++ {
			e.considerTerms(inGate+" outbox", chunk.Events[i].Terms, chunk.Events[i].Version)
		}
	}
	if err := c.gatherListFromGate(ctx, e, trustOutbox); err != nil {
		return err
	}
	e.keysAreKnown = hasEveryOrder && c.gate.Version >= e.highest
	return ignoreDamage(c.Reconciler.Gate.Keys(ctx, c.VoucherID, func(key domain.BuyerKey, orderID domain.ID) { e.rememberKey(orderID, key.Key) }))
}

// outboxHasBeenOvertaken says that other events have taken the versions of the gate's outbox, so
// nobody can have been told of what it holds.
func (c *comparison) outboxHasBeenOvertaken(e *evidence) bool {
	proposed := map[domain.Mark]bool{}
	for _, chunk := range c.gate.Outbox {
		for i := range chunk.Events {
			proposed[chunk.Events[i].Mark()] = true
		}
	}
	var others []domain.Mark
	if !e.fold.RepairIsUnfinished() {
		others = append(others, e.fold.State.Mark)
	}
	if c.postgres != nil && e.isLost(c.postgres.Voucher.Mark) {
		others = append(others, c.postgres.Voucher.Mark)
	}
	return slices.ContainsFunc(others, func(mark domain.Mark) bool { return mark.Version > c.gate.Mark.Version && !proposed[mark] })
}

// ignoreDamage treats a key of the wrong type as an empty one.
func ignoreDamage(err error) error {
	if errors.Is(err, redisscripts.ErrDamaged) {
		return nil
	}
	return err
}

// gatherFromLogAfterGap must run last, since it applies these events on top of what the other witnesses have.
func (c *comparison) gatherFromLogAfterGap(ctx context.Context, e *evidence) error {
	if e.fold.Break == nil && !e.fold.RepairIsUnfinished() {
		return nil
	}
	return e.fold.ReadUnapplied(ctx, c.Reconciler.Log, c.VoucherID, func(record *eventstore.Record) {
		event := &record.Event
		if !record.IsEvent() {
			c.damage = unreadableEvent
			c.addFinding(inLog, "the event at log position %s cannot be read: %v", record.Position, record.Foreign)
			return
		}
		e.highest = max(e.highest, event.Version)
		if event.After() == e.completeUpTo {
			e.completeUpTo = event.Version
		}
		if event.After() == e.list.completeUpTo {
			e.list.completeUpTo = event.Version
		}
		e.considerTerms(inLog, event.Terms, event.Version)
		e.list.considerEvent(event, false)
		e.list.afterGap[event.Ticket] = event.Version
		if event.OrderID == 0 {
			return
		}
		order := e.orderBefore(event)
		if event.Restatement != nil || order.Version < event.Version { // Or else a witness has this step already.
			order.Apply(event)
			e.consider(&order, false)
		}
		e.rememberKey(order.ID, event.IdempotencyKey)
	})
}

// orderBefore returns the order to which an event after a gap applies. If no store has the order's beginning, the
// event's own time stands in for created_at.
func (e *evidence) orderBefore(event *domain.Event) domain.Order {
	if known, isKnown := e.orders[event.OrderID]; isKnown && known.Version > 0 {
		return known.Order
	}
	if logged := e.fold.State.ByID[event.OrderID]; logged != nil {
		return *logged
	}
	return domain.Order{ID: event.OrderID, VoucherID: event.VoucherID, UserID: event.UserID, CreatedAt: event.At}
}
