package chaos

import (
	"math"
	"slices"
	"sort"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)
	// allowedAge is how old a refusal to sell, or a voucher's read, may be.
	allowedAge = time.Second
)

// span is when an event can have taken effect: after it was first asked for, and before it was
// first acknowledged.
type span struct{ from, to time.Duration }

// attribute finds the requests behind each event, and returns the spans by version. A request that
// was refused is behind none. The history is in the order of its calls.
func attribute(s *sale, history []*operation, found *violations) []span {
	spans := make([]span, s.last()+1)
	spent := map[*operation]bool{}
	requests := map[subject][]*operation{}
	for _, o := range history {
		about := subjectOf(o.Action, o.User, o.Order)
		requests[about] = append(requests[about], o)
	}
	for version := 1; version <= s.last(); version++ {
		e := &s.events[version]
		if e.Type == "VoucherCreated" { // The clients start after it.
			spans[version] = span{-1, -1}
			continue
		}
		spans[version] = span{0, never}
		if did, isAsked := entryActions[e.Type]; isAsked {
			spans[version] = attributeToEntrant(e, requests[subject{did, e.User}], spent, found)
			continue
		}
		if e.needsNoRequest() {
			continue
		}
		if s.isFreePayment(e, version-1) {
			spans[version] = spans[version-1]
			continue
		}
		about := subjectOf(moves[e.Type].action, e.User, e.Order)
		if e.Type == "VoucherChanged" {
			about = subject{action: patch}
		}
		causes := slices.DeleteFunc(slices.Clone(requests[about]), func(o *operation) bool { return spent[o] || !mayHaveCaused(o, e) })
		if len(causes) == 0 {
			found.add(unasked, "every request for %+v was refused, or is behind another event", *e)
			continue
		}
		if e.Type == "VoucherOrdered" && e.Key == "" {
			// Without a key each request is an order of its own. Failing an answer, take the earliest.
			told := max(0, slices.IndexFunc(causes, (*operation).acknowledgedChange))
			causes = causes[told : told+1]
		}
		spans[version].from = causes[0].Call
		for _, o := range causes {
			spent[o] = true
			if o.Outcome == ok {
				spans[version].to = min(spans[version].to, o.Return)
			}
		}
	}
	return spans
}

func (e *event) needsNoRequest() bool {
	isServed := e.Type == "VoucherOrdered" && e.Ticket != ""
	return isServed || slices.Contains([]string{"OrderExpired", "OrderLapsed", "EntryLost", "DrawClosed", "DrawHeld"}, e.Type)
}

// subject is what an event shares with the requests that can be behind it.
type subject struct {
	action action
	id     string
}

func subjectOf(did action, user, orderID string) subject {
	if did == order || did == enter || did == leave { // A request without an answer has no order id.
		return subject{did, user}
	}
	return subject{did, orderID}
}

func mayHaveCaused(o *operation, e *event) bool {
	// A redemption can be undone before its own answer is ready.
	refused := o.Outcome != ok && o.Outcome != "redemption_undone" && !o.undecided()
	switch {
	case o.Token != e.token() || o.Till != e.till() || refused:
		return false
	case e.Type == "VoucherChanged":
		return o.Action == patch && o.Stock == e.Terms.Stock && o.Paused == e.Terms.Paused
	case o.Action != moves[e.Type].action:
		return false
	case o.Action == order && o.undecided():
		return o.User == e.User
	default:
		return o.Order == e.Order
	}
}

// inLogOrder narrows the spans: an event takes effect after those before it, and before those
// after it. Both ends then rise with the version.
func inLogOrder(spans []span) []span {
	ordered := slices.Clone(spans)
	for v := 2; v < len(ordered); v++ {
		ordered[v].from = max(ordered[v].from, ordered[v-1].from)
	}
	for v := len(ordered) - 2; v >= 1; v-- {
		ordered[v].to = min(ordered[v].to, ordered[v+1].to)
	}
	return ordered
}

// checkAgedAnswers covers the answers that are not promised to be linearizable.
func checkAgedAnswers(s *sale, history []*operation, spans []span, found *violations) {
	ordered := inLogOrder(spans)
	for _, o := range history {
		isRead := o.Outcome == ok && (o.Action == readVoucher || o.Action == readDraw)
		aged := isRead || slices.Contains([]string{"sold_out", "paused", "already_ordered", "draw_only"}, o.Outcome)
		switch {
		case !aged || wasTrue(s, o, ordered, allowedAge):
		case o.Outcome == "sold_out":
			found.add(unitMissing, "%s, while the log had units left", o)
		default:
			found.add(wrongAnswer, "%s was not true in the %s before it", o, allowedAge)
		}
	}
}

// wasTrue says whether the answer fits a version that can have been the log's last during the call,
// or up to age before it. The spans are those of inLogOrder.
func wasTrue(s *sale, o *operation, ordered []span, age time.Duration) bool {
	return someVersion(s, o, ordered, age, func(version int) bool { return s.gives(o, version) })
}

func someVersion(s *sale, o *operation, ordered []span, age time.Duration, fits func(version int) bool) bool {
	oldest := max(1, sort.Search(s.last(), func(v int) bool { return ordered[v+1].to >= o.Call-age }))
	newest := sort.Search(s.last(), func(v int) bool { return ordered[v+1].from > o.Return })
	for v := oldest; v <= newest; v++ {
		if fits(v) {
			return true
		}
	}
	return false
}
