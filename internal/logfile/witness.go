package logfile

import (
	"maps"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Witnessed has, for each voucher, the events that other stores have seen committed. Read them
// before the log, so that whatever they have seen must be in it.
type Witnessed map[string][]Sighting

// Sighting is one witness's mark.
type Sighting struct {
	domain.Mark
	Witness string
}

// Add leaves out a zero mark, and one that another witness has given.
func (w Witnessed) Add(witness, voucherID string, mark domain.Mark) {
	known := slices.ContainsFunc(w[voucherID], func(s Sighting) bool { return s.Mark == mark })
	if mark.Version > 0 && !known {
		w[voucherID] = append(w[voucherID], Sighting{mark, witness})
	}
}

// strike removes the marks that the record confirms. A repair confirms those that it passes over, and an
// unreadable event any that has its version.
func (w Witnessed) strike(record *eventstore.Record) {
	unreadable := record.Unreadable()
	found := func(s Sighting) bool {
		if unreadable != nil {
			return s.Version == unreadable.Version
		}
		return s.Mark == record.Event.Mark() || record.Event.PassesOver(s.Version)
	}
	id := record.VoucherID()
	if !slices.ContainsFunc(w[id], found) {
		return
	}
	w[id] = slices.DeleteFunc(w[id], found)
	if len(w[id]) == 0 {
		delete(w, id)
	}
}

// reportLost names the highest mark of each voucher.
func (w Witnessed) reportLost(faults *Findings) {
	for _, id := range slices.Sorted(maps.Keys(w)) {
		highest := slices.MaxFunc(w[id], func(a, b Sighting) int { return int(a.Version - b.Version) })
		faults.addf("the log lacks version %d of voucher %s (command %s), which %s has seen", highest.Version, id, highest.CommandID, highest.Witness)
	}
}
