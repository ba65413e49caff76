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
	return o.Outcome == ok && o.Action != readVoucher || o.Outcome == "wrong_status"
}

// checkLinearizable needs no search, so it copes with a crowd. An exact answer is true of one
// unbroken range of versions. So the first of them took effect before the answer came back, and the
// one after the last did not before the request was sent. The history is linearizable exactly if
// these bounds leave each event a moment, in the order of the log.
func checkLinearizable(s *sale, history []*operation, spans []span, found *violations) {
	bounds := slices.Clone(spans)
	for _, o := range history {
		if !isExact(o) {
			continue
		}
		first, last, isTrue := s.versionsThatGive(o)
		if !isTrue {
			found.add(notLinearizable, "%s is true of no version", o)
			return
		}
		bounds[first].to = min(bounds[first].to, o.Return)
		if last < s.last() {
			bounds[last+1].from = max(bounds[last+1].from, o.Call)
		}
	}
	bounds = inLogOrder(bounds)
	for v := 1; v <= s.last(); v++ {
		if bounds[v].from > bounds[v].to {
			found.add(notLinearizable, "%+v must have taken effect after %s and before %s; the first answer that is wrong even alone: %v",
				s.events[v], bounds[v].from, bounds[v].to, firstUntrue(s, history, spans))
			return
		}
	}
}

// versionsThatGive returns the range of versions of which an exact answer is true. A patch names
// its version. Any other answer names a status, which an order has once, between two of its events.
func (s *sale) versionsThatGive(o *operation) (first, last int, isTrue bool) {
	if o.Action == patch {
		version := int(o.Seen.Version)
		return version, version, s.gives(o, version)
	}
	versions := s.orders[o.Order]
	for i, version := range versions {
		if !s.gives(o, version) {
			continue
		}
		if i+1 < len(versions) {
			return version, versions[i+1] - 1, true
		}
		return version, s.last(), true
	}
	return 0, 0, false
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
