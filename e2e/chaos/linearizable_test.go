package chaos

import (
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// Both checks here ask for one order of all changes and exact answers that respects real time. The
// changes have to come in the log's order, which foldSale has found legal, so the state is a
// version. That asks more than linearizability does, and spares a guess for each request that got
// no answer.

// isExact says whether the answer is promised to be linearizable.
func isExact(o *operation) bool {
	switch o.Outcome {
	case ok:
		return o.Action != readVoucher && o.Action != readDraw && o.Action != readTickets
	case "entry_not_found", "offer_passed", "wrong_status", "redemption_undone", "forbidden", "too_many_undos":
		return true
	default:
		return false
	}
}

// checkLinearizable needs no search, so it copes with a crowd. An exact answer is true of some
// versions. So the first of them took effect before the answer came back, the one after the last did
// not before the request was sent, and the call did not fall wholly into a gap between them. The
// history is linearizable exactly if these bounds leave each event a moment, in the order of the log.
func checkLinearizable(s *sale, history []*operation, spans []span, found *violations) {
	bounds := slices.Clone(spans)
	var gaps []gap
	for _, o := range history {
		if !isExact(o) {
			continue
		}
		ranges := s.versionsThatGive(o)
		if len(ranges) == 0 {
			found.add(notLinearizable, "%s is true of no version", o)
			return
		}
		first, end := ranges[0].first, ranges[len(ranges)-1].end
		bounds[first].to = min(bounds[first].to, o.Return)
		if end <= s.last() {
			bounds[end].from = max(bounds[end].from, o.Call)
		}
		for i := 1; i < len(ranges); i++ {
			gaps = append(gaps, gap{versions{ranges[i-1].end, ranges[i].first}, span{o.Call, o.Return}})
		}
	}
	bounds = avoidGaps(bounds, gaps)
	for v := 1; v <= s.last(); v++ {
		if bounds[v].from > bounds[v].to {
			found.add(notLinearizable, "%+v must have taken effect after %s and before %s; the first answer that is wrong even alone: %v",
				s.events[v], bounds[v].from, bounds[v].to, firstUntrue(s, history, spans))
			return
		}
	}
}

// versions go from first to just before end.
type versions struct{ first, end int }

// gap is where an answer is false between two ranges of which it is true, as "redeemed" is from an
// undo to the next redemption.
type gap struct {
	versions
	call span
}

// avoidGaps puts the bounds in the log's order. A gap that cannot have ended when the answer came back
// cannot have begun when the request was sent. That delays events, which may close other gaps.
func avoidGaps(bounds []span, gaps []gap) []span {
	for delayed := true; delayed; {
		bounds, delayed = inLogOrder(bounds), false
		for _, g := range gaps {
			if bounds[g.end].from > g.call.to && bounds[g.first].from < g.call.from {
				bounds[g.first].from, delayed = g.call.from, true
			}
		}
	}
	return bounds
}

// versionsThatGive returns the ranges of versions of which an exact answer is true, in their order. A
// patch names its version. Any other answer is about an order or a buyer's entry, which only their own
// events change.
func (s *sale) versionsThatGive(o *operation) (ranges []versions) {
	starts := append(slices.Clone(s.orders[o.Order]), s.last()+1)
	if o.Action == patch {
		starts = []int{int(o.Seen.Version), int(o.Seen.Version) + 1}
	}
	if o.isAboutEntry() {
		starts = slices.Concat([]int{1}, s.buyers[o.User], []int{s.last() + 1})
	}
	for i, first := range starts[:len(starts)-1] {
		if s.gives(o, first) {
			ranges = append(ranges, versions{first, starts[i+1]})
		}
	}
	return ranges
}

// checkWithPorcupine is a second opinion, from a checker that searches. Its time grows
// exponentially with the number of calls that overlap.
func checkWithPorcupine(s *sale, history []*operation, spans []span, patience time.Duration, found *violations) {
	type step func(version int) (legal bool, next int)
	var steps []porcupine.Operation
	add := func(during span, do step) {
		steps = append(steps, porcupine.Operation{Call: int64(during.from), Return: int64(during.to), Input: do})
	}
	for v := 1; v <= s.last(); v++ {
		add(spans[v], func(version int) (bool, int) { return version == v-1, v })
	}
	for _, o := range history {
		if isExact(o) {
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
		found.add(notLinearizable, "voucher %s, says porcupine; the first answer that is wrong even alone: %v", s.id, firstUntrue(s, history, spans))
	case porcupine.Unknown:
		found.add(unchecked, "voucher %s: porcupine did not finish in %s", s.id, patience)
	}
}

func firstUntrue(s *sale, history []*operation, spans []span) *operation {
	ordered := inLogOrder(spans)
	for _, o := range history {
		if isExact(o) && !wasTrue(s, o, ordered, 0) {
			return o
		}
	}
	return nil
}
