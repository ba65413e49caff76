package chaos

import (
	"slices"
	"time"
)

// This part of the model follows a code from its payment to its redemption or lapse.

// checkCodesAreUnique spans all vouchers, since a till need not name one.
func checkCodesAreUnique(log []event, found *violations) {
	given := map[string]bool{}
	for _, e := range log {
		if e.Code != "" && given[e.Code] {
			found.add(wrongCode, "%+v has a code that was given before", e)
		}
		given[e.Code] = true
	}
}

func (s *sale) checkCode(e *event, found *violations) {
	if isDue := e.Type == "OrderPaid" && s.terms.Codes == "generated"; isDue != (e.Code != "") {
		found.add(wrongCode, "%+v, where only the payments of a voucher with codes have one", *e)
	}
}

// checkReportedCode holds the code that an answer has, or that a till got an answer for, to the payment's.
func checkReportedCode(s *sale, o *operation, found *violations) {
	var want string
	if paid := s.eventOf(o.Order, pay); paid != nil && o.Status != "unpaid" {
		want = paid.Code
	}
	mustHaveIt := o.Outcome == ok && o.Till == ""
	if o.Code != want && (o.Code != "" || mustHaveIt) {
		found.add(wrongCode, "%s, where the log has %q", o, want)
	}
}

func (s *sale) checkRedemption(e *event, found *violations) {
	did, latest := moves[e.Type].action, s.latest(e.Order, s.last())
	switch {
	case did == redeem && latest.Type == "OrderRedeemed":
		found.add(twice, "%+v spends a code that is spent", *e)
	case did == redeem && s.eventWith(e.Order, redeem, e.Reference, s.last()) != nil:
		found.add(twice, "%+v repeats a redemption that was undone", *e)
	case did == undo && (e.Reference != latest.Reference || e.till() != "" && e.till() != latest.till()):
		found.add(brokenLog, "%+v undoes another redemption, %+v", *e, *latest)
	}
}

// useBy is zero for an order that is not paid, or is valid for good.
func (s *sale) useBy(orderID string) time.Time {
	paid := s.eventOf(orderID, pay)
	if paid == nil || s.terms.ValidFor == 0 {
		return time.Time{}
	}
	return paid.At.Add(time.Duration(s.terms.ValidFor))
}

func (s *sale) checkValidity(e *event, found *violations) {
	useBy := s.useBy(e.Order)
	isOver := !useBy.IsZero() && !e.At.Before(useBy)
	if e.Type == "OrderRedeemed" && isOver || e.Type == "OrderLapsed" && (!isOver || !e.UseBy.Equal(useBy)) {
		found.add(outOfTime, "%+v, with use_by %s", *e, useBy)
	}
}

// isFreePayment says that the event pays the order which its own command has placed at that version.
func (s *sale) isFreePayment(e *event, version int) bool {
	placed := &s.events[version]
	followsOrder := placed.Type == "VoucherOrdered" && placed.Order == e.Order && placed.Command == e.Command
	return s.terms.isFree() && e.Type == "OrderPaid" && followsOrder
}

// checkFreeOrdersArePaid allows no moment in between: both events go into one append.
func (s *sale) checkFreeOrdersArePaid(found *violations) {
	if !s.terms.isFree() {
		return
	}
	for orderID, versions := range s.orders {
		if placed := versions[0]; placed == s.last() || !s.isFreePayment(&s.events[placed+1], placed) {
			found.add(leftOpen, "the free order %s of %s was not paid at once", orderID, s.id)
		}
	}
}

func (s *sale) givesToRedemption(o *operation, version int) bool {
	status, latest := s.status(o.Order, version), s.latest(o.Order, version)
	isOwn := status == "redeemed" && latest.Reference == o.Token && latest.till() == o.Till
	wasUndone := s.eventWith(o.Order, undo, o.Token, version) != nil
	switch o.Outcome {
	case ok:
		return isOwn && o.Status == status
	case "redemption_undone":
		return wasUndone
	case "wrong_status":
		isRetry := isOwn && o.Token != ""
		return o.Status == status && !allows(status, redeem) && !isRetry && !wasUndone
	default:
		return false
	}
}

// givesToUndo relies on the clients, whose undos all have a reference.
func (s *sale) givesToUndo(o *operation, version int) bool {
	status, named := s.status(o.Order, version), s.eventWith(o.Order, redeem, o.Token, version)
	isAllowed := o.Till == "" || named != nil && named.till() == o.Till
	isDone := s.eventWith(o.Order, undo, o.Token, version) != nil
	switch o.Outcome {
	case ok:
		return isDone && isAllowed && o.Status == status
	case "forbidden":
		return !isAllowed
	case "wrong_status":
		return named == nil && o.Status == status
	case "too_many_undos":
		return named != nil && !isDone && s.undoCount(o.Order, version) >= mostUndos
	default:
		return false
	}
}

func (s *sale) undoCount(orderID string, version int) int {
	isOther := func(v int) bool { return v > version || moves[s.events[v].Type].action != undo }
	return len(slices.DeleteFunc(slices.Clone(s.orders[orderID]), isOther))
}
