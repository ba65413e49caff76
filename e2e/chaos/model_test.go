package chaos

import (
	"cmp"
	"slices"
	"time"
)

// mostUndos is how many of an order's redemptions can be undone.
const mostUndos = 50

// move is what an event does to an order, and the request that asks for it.
type move struct {
	action   action
	from     []string
	to       string
	releases bool
}

var moves = map[string]move{
	"VoucherOrdered":  {order, []string{""}, "unpaid", false},
	"OrderPaid":       {pay, []string{"unpaid"}, "paid", false},
	"OrderCancelled":  {cancel, []string{"unpaid"}, "cancelled", true},
	"OrderExpired":    {"", []string{"unpaid"}, "expired", true},
	"OrderRedeemed":   {redeem, []string{"paid"}, "redeemed", false},
	"OrderUnredeemed": {undo, []string{"redeemed"}, "paid", false},
	"OrderLapsed":     {"", []string{"paid"}, "lapsed", false},
	"OrderRefunded":   {refund, []string{"paid", "lapsed"}, "refunded", true},
}

// sale is the model: one voucher's log, and its state after each event. A version here is an
// event's place in the log, whatever the event claims.
type sale struct {
	id    string
	terms terms
	// events, standings, lists and drawTimes are indexed by version, from 1.
	events    []event
	standings []standing
	lists     []list
	drawTimes []time.Time
	// orders and buyers list the versions that concern each.
	orders, buyers map[string][]int
}

// foldSale holds each event to the rules of a sale.
func foldSale(id string, log []event, found *violations) *sale {
	s := &sale{
		id: id, events: make([]event, 1), standings: make([]standing, 1), lists: make([]list, 1), drawTimes: make([]time.Time, 1),
		orders: map[string][]int{}, buyers: map[string][]int{},
	}
	commands, keys := map[string]bool{}, map[[2]string]bool{}
	for _, e := range log {
		if e.Voucher != id {
			continue
		}
		key := [2]string{e.User, e.Key}
		if commands[e.Command] && !s.isFreePayment(&e, s.last()) || e.Key != "" && keys[key] {
			found.add(twice, "%+v repeats a command or an idempotency key", e)
		}
		commands[e.Command], keys[key] = true, true
		s.apply(e, found)
	}
	s.checkFreeOrdersArePaid(found)
	return s
}

func (s *sale) apply(e event, found *violations) {
	next := s.standings[s.last()]
	next.Version++
	if e.Version != next.Version || e.At.Before(s.events[s.last()].At) || (e.Type == "VoucherCreated") != (next.Version == 1) {
		found.add(brokenLog, "%+v is event %d of its voucher, after one at %s", e, next.Version, s.events[s.last()].At)
	}
	s.checkListEvent(&e, found)
	switch e.Type {
	case "VoucherCreated", "VoucherChanged":
		next.Remaining += e.Terms.Stock - next.Stock
		next.Stock, next.Paused, s.terms = e.Terms.Stock, e.Terms.Paused, e.Terms
	case "DrawClosed", "DrawHeld":
	case "EntryMade", "EntryLeft", "EntryLost":
		s.buyers[e.User] = append(s.buyers[e.User], s.last()+1)
	default:
		s.checkMove(&e, found)
		s.checkRedemption(&e, found)
		s.checkValidity(&e, found)
		s.checkCode(&e, found)
		next.Remaining -= unitsTaken(&e)
		s.orders[e.Order] = append(s.orders[e.Order], s.last()+1)
		s.buyers[e.User] = append(s.buyers[e.User], s.last()+1)
	}
	switch {
	case next.Remaining < 0 || e.Remaining > next.Remaining:
		found.add(oversold, "%+v leaves %d units", e, next.Remaining)
	case e.Remaining < next.Remaining:
		found.add(unitMissing, "%+v leaves %d units", e, next.Remaining)
	}
	l := s.list().after(&e)
	next.Waiting = int64(len(l.waiting()))
	s.lists, s.drawTimes = append(s.lists, l), append(s.drawTimes, s.terms.DrawAt)
	s.events, s.standings = append(s.events, e), append(s.standings, next)
}

func (s *sale) checkMove(e *event, found *violations) {
	m, known := moves[e.Type]
	status, placed := s.status(e.Order, s.last()), s.eventOf(e.Order, order)
	switch {
	case !known || !slices.Contains(m.from, status) || placed != nil && placed.User != e.User:
		found.add(brokenLog, "%+v meets the status %q", *e, status)
	case m.action == order && s.standings[s.last()].Paused:
		found.add(brokenLog, "%+v was sold in a pause", *e)
	case m.action == order && s.held(e.User, s.last()) >= s.terms.Limit:
		found.add(pastLimit, "%+v, with a limit of %d", *e, s.terms.Limit)
	case status == "unpaid" && isOverdue(placed, e.At) != (m.to == "expired"):
		found.add(brokenLog, "%+v, with pay_by %s", *e, placed.PayBy)
	}
}

func isOverdue(placed *event, at time.Time) bool {
	return !placed.PayBy.IsZero() && !at.Before(placed.PayBy)
}

func unitsTaken(e *event) int64 {
	switch m := moves[e.Type]; {
	case m.action == order:
		return 1
	case m.releases:
		return -1
	default:
		return 0
	}
}

func (s *sale) last() int { return len(s.events) - 1 }

// status is empty for an order that does not exist at that version.
func (s *sale) status(orderID string, version int) string {
	return moves[s.latest(orderID, version).Type].to
}

// latest is the order's last event up to a version, or an empty one.
func (s *sale) latest(orderID string, version int) *event {
	latest := 0
	for _, v := range s.orders[orderID] {
		if v <= version {
			latest = v
		}
	}
	return &s.events[latest]
}

func (s *sale) held(user string, version int) (units int) {
	for _, v := range s.buyers[user] {
		if v <= version {
			units += int(unitsTaken(&s.events[v]))
		}
	}
	return units
}

// eventOf returns the first time that the action took effect on the order, or nil.
func (s *sale) eventOf(orderID string, did action) *event {
	for _, v := range s.orders[orderID] {
		if moves[s.events[v].Type].action == did {
			return &s.events[v]
		}
	}
	return nil
}

// eventWith returns the order's event that has the action and the token, up to a version, or nil.
func (s *sale) eventWith(orderID string, did action, token string, version int) *event {
	for _, v := range s.orders[orderID] {
		if e := &s.events[v]; v <= version && moves[e.Type].action == did && e.token() == token {
			return e
		}
	}
	return nil
}

// effectOf returns the event that a success reports: the request's own, or failing that another's.
func (s *sale) effectOf(o *operation) *event {
	return cmp.Or(s.eventWith(o.Order, o.Action, o.Token, s.last()), s.eventOf(o.Order, o.Action))
}

// gives says whether an answer is true of the voucher at a version.
func (s *sale) gives(o *operation, version int) bool {
	if o.isAboutList() {
		return s.givesAboutList(o, version)
	}
	now, status, latest := s.standings[version], s.status(o.Order, version), s.latest(o.Order, version)
	switch o.Outcome {
	case "sold_out":
		return version > 0 && (now.Remaining == 0 || now.Waiting > 0)
	case "paused":
		return now.Paused
	case "already_ordered":
		return s.held(o.User, version) >= s.terms.Limit && status != "" && !moves[latest.Type].releases
	}
	switch {
	case o.ClosingReference != "" && o.ClosingReference != latest.Reference:
		return false
	case o.Action == redeem:
		return s.givesToRedemption(o, version)
	case o.Action == undo:
		return s.givesToUndo(o, version)
	case o.Outcome == "wrong_status":
		return status == o.Status && !allows(status, o.Action)
	}
	switch o.Action { //nolint:exhaustive // The other actions are all about one order.
	case readVoucher:
		return o.Seen == now
	case patch: // The reply may show a patch that was held up, and has landed just behind this one.
		hasLanded := slices.ContainsFunc(s.events[:version+1], func(e event) bool { return e.Type == "VoucherChanged" && mayHaveCaused(o, &e) })
		return o.Seen == now && (hasLanded || now.Stock == o.Stock && now.Paused == o.Paused)
	case readOrder:
		return status == o.Status
	default:
		done := s.eventOf(o.Order, o.Action)
		return status == o.Status && done != nil && done.Version <= now.Version
	}
}

func allows(status string, step action) bool {
	for _, m := range moves {
		if m.action == step {
			return slices.Contains(m.from, status)
		}
	}
	return false
}
