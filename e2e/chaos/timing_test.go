package chaos

import (
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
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
	for version := 1; version <= s.last(); version++ {
		e := &s.events[version]
		if e.Type == "VoucherCreated" { // The clients start after it.
			spans[version] = span{-1, -1}
			continue
		}
		if spans[version] = (span{0, never}); e.Type == "OrderExpired" {
			continue
		}
		causes := slices.DeleteFunc(slices.Clone(history), func(o *operation) bool { return spent[o] || !mayHaveCaused(o, e) })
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
			if spent[o] = true; o.Outcome == ok {
				spans[version].to = min(spans[version].to, o.Return)
			}
		}
	}
	return spans
}

func mayHaveCaused(o *operation, e *event) bool {
	switch {
	case o.Token != e.token() || o.Outcome != ok && !o.undecided():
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

// checkLinearizable asks porcupine for one order of all changes and exact answers that respects
// real time. The changes have to come in the log's order, which foldSale has found legal, so the
// state is a version. That asks more than linearizability does, and spares the search a guess for
// each request that got no answer.
func checkLinearizable(s *sale, history []*operation, spans []span, patience time.Duration, found *violations) {
	type step func(version int) (legal bool, next int)
	var steps []porcupine.Operation
	add := func(during span, do step) {
		steps = append(steps, porcupine.Operation{Call: int64(during.from), Return: int64(during.to), Input: do})
	}
	for v := 1; v <= s.last(); v++ {
		add(spans[v], func(version int) (bool, int) { return version == v-1, v })
	}
	for _, o := range history {
		if o.Outcome == ok && o.Action != readVoucher || o.Outcome == "wrong_status" {
			add(span{o.Call, o.Return}, func(version int) (bool, int) { return s.gives(o, version), version })
		}
	}
	model := porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, _ any) (bool, any) { return input.(step)(state.(int)) },
	}
	switch porcupine.CheckOperationsTimeout(model, steps, patience) {
	case porcupine.Ok:
	case porcupine.Illegal:
		found.add(notLinearizable, "voucher %s; the first answer that is wrong even alone: %v", s.id, firstUntrue(s, history, spans))
	case porcupine.Unknown:
		found.add(unchecked, "voucher %s: porcupine did not finish in %s", s.id, patience)
	}
}

func firstUntrue(s *sale, history []*operation, spans []span) *operation {
	for _, o := range history {
		if (o.Outcome == ok && o.Action != readVoucher || o.Outcome == "wrong_status") && !wasTrue(s, o, spans, 0) {
			return o
		}
	}
	return nil
}

// checkAgedAnswers covers the answers that are not promised to be linearizable.
func checkAgedAnswers(s *sale, history []*operation, spans []span, found *violations) {
	for _, o := range history {
		aged := o.Outcome == "sold_out" || o.Outcome == "paused" || o.Outcome == "already_ordered" || o.Outcome == ok && o.Action == readVoucher
		switch {
		case !aged || wasTrue(s, o, spans, allowedAge):
		case o.Outcome == "sold_out":
			found.add(unitMissing, "%s, while the log had units left", o)
		default:
			found.add(wrongAnswer, "%s was not true in the %s before it", o, allowedAge)
		}
	}
}

// wasTrue says whether the answer fits a version that can have been the log's last during the call,
// or up to age before it.
func wasTrue(s *sale, o *operation, spans []span, age time.Duration) bool {
	oldest, newest := 1, 0
	for v := 1; v <= s.last(); v++ {
		if spans[v].to < o.Call-age {
			oldest = v
		}
		if newest == v-1 && spans[v].from <= o.Return {
			newest = v
		}
	}
	for v := oldest; v <= newest; v++ {
		if s.gives(o, v) {
			return true
		}
	}
	return false
}
