package chaos

import (
	"maps"
	"slices"
	"time"
)

// loss lets the model judge a run as if the log had never been lost: it takes the destroyed log, and
// adds what was logged after the recovery. The recovery's own events must lead from one to the other.
type loss struct {
	from, to         time.Duration
	before, outboxes []event
	// inPostgres has the tickets that Postgres had before the recovery.
	inPostgres []string
	// forgotten has the entries that no store had, as mend has found them.
	forgotten []entryRow
	// repairs has the versions of each recovered voucher's repair, as mend has found them.
	repairs map[string]repair
}

// repair ends at version end, where a log that had lost nothing would be at unbroken.
type repair struct{ end, unbroken int64 }

// mend returns the log as it would be without the loss. Without a loss, that is the log.
func (l *loss) mend(log []event, found *violations) (mended []event) {
	if l == nil {
		return log
	}
	l.repairs, l.forgotten = map[string]repair{}, nil
	for _, v := range vouchers {
		now, truth := eventsOf(v.id, log), eventsOf(v.id, l.before)
		first := slices.IndexFunc(now, func(e event) bool { return e.Type == "VoucherRepaired" })
		if first < 0 {
			if len(now) < len(truth) || !slices.Equal(now[:len(truth)], truth) {
				found.add(notInLog, "%s has lost events, and has no repair", v.id)
			}
			mended = append(mended, now...)
			continue
		}
		for _, e := range eventsOf(v.id, l.outboxes) {
			if e.Version > int64(len(truth)) {
				truth = append(truth, e)
			}
		}
		after := first + 1
		for after < len(now) && now[after].Command == now[first].Command {
			after++
		}
		checkRecovery(l.withoutForgotten(truth, foldList(now[:after])), now[:first], now[first:after], found)
		l.repairs[v.id] = repair{end: now[after-1].Version, unbroken: int64(len(truth))}
		mended = append(mended, truth...)
		for _, e := range now[after:] {
			e.Version = l.unbrokenVersion(v.id, e.Version)
			mended = append(mended, e)
		}
	}
	return mended
}

// withoutForgotten takes out the tickets that no recovery can bring back: the gate keeps only each buyer's
// latest, so an earlier one is gone if Postgres was behind. Any other missing ticket stays a violation.
func (l *loss) withoutForgotten(truth []event, recovered list) []event {
	was, remembered := foldList(truth), slices.Clone(truth)
	for _, n := range was.entries {
		isReplaced := was.of(n.User).Ticket != n.Ticket
		if !isReplaced || slices.Contains(l.inPostgres, n.Ticket) || recovered.withTicket(n.Ticket) != (entry{}) {
			continue
		}
		l.forgotten = append(l.forgotten, entryRow{truth[0].Voucher, n})
		for i := range remembered {
			if remembered[i].Ticket == n.Ticket {
				remembered[i].Ticket = ""
			}
		}
	}
	return remembered
}

func eventsOf(voucherID string, log []event) []event {
	return slices.DeleteFunc(slices.Clone(log), func(e event) bool { return e.Voucher != voucherID })
}

func (l *loss) unbrokenVersion(voucherID string, version int64) int64 {
	if l == nil || l.repairs[voucherID].end == 0 || version < l.repairs[voucherID].end {
		return version
	}
	return version - l.repairs[voucherID].end + l.repairs[voucherID].unbroken
}

// mendAnswers needs mend to have run. A halt that the loss has caused counts as no decision.
func (l *loss) mendAnswers(history []*operation) []*operation {
	if l == nil {
		return history
	}
	mended := make([]*operation, len(history))
	for i, original := range history {
		o := *original
		if o.Outcome == "halted" && o.Return >= l.from && o.Call <= l.to {
			o.Outcome = unavailable
		}
		o.Seen.Version = l.unbrokenVersion(o.Voucher, o.Seen.Version)
		mended[i] = &o
	}
	return mended
}

// checkRecovery holds the backup and the repair together to the lost log, order by order.
func checkRecovery(truth, restored, repair []event, found *violations) {
	if repair[0].Version <= truth[len(truth)-1].Version {
		found.add(twice, "%+v has a version that was used before", repair[0])
	}
	want, got := foldOrders(truth), foldOrders(slices.Concat(restored, repair))
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if got[id] != want[id] {
			found.add(notInLog, "order %s was %+v, and is recovered as %+v", id, want[id], got[id])
		}
	}
	checkListRecovery(foldList(truth), foldList(slices.Concat(restored, repair)), found)
	if remaining := repair[len(repair)-1].Remaining; len(got) != len(want) || remaining != truth[len(truth)-1].Remaining {
		found.add(unitMissing, "%d orders and %d units are recovered, after %d orders and %+v", len(got), remaining, len(want), truth[len(truth)-1])
	}
}
