package redisscripts

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"voucherd/domain"
)

// Audit compares every record of a gate with a sale. The gate is scanned while it sells, so call
// Compare with the sale at a mark read before the scan, and then Excuse each later event.
type Audit struct {
	records map[recordID]string
	// differing maps a record that differs to its order, or to zero.
	differing map[recordID]domain.ID
}

// Audit scans all tables of a gate.
func (g *Gate) Audit(ctx context.Context, voucherID string) (*Audit, error) {
	a := &Audit{records: map[recordID]string{}}
	for _, t := range tables {
		err := g.scan(ctx, t, key(voucherID, t.name), func(key, value string) { a.records[recordID{t, key}] = value })
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Compare finds the records that are missing, extra or different, and forgets any earlier result.
func (a *Audit) Compare(sale *domain.Sale) {
	a.differing = map[recordID]domain.ID{}
	var record codec
	for id, stored := range a.records {
		want := id.table.encode(&record, sale, id.key)
		awaitsPlace := id.table == queueTable && stored == unplaced && strings.HasPrefix(want, "-")
		if stored != want && !awaitsPlace || stored == "" {
			a.note(id, cmp.Or(want, stored))
		}
	}
	for _, t := range tables {
		t.keys(sale, func(key string) {
			if _, scanned := a.records[recordID{t, key}]; !scanned {
				a.note(recordID{t, key}, t.encode(&record, sale, key))
			}
		})
	}
}

func (a *Audit) note(id recordID, value string) {
	a.differing[id] = 0
	if id.table.orderOf != nil {
		a.differing[id] = id.table.orderOf(id.key, value)
	}
}

// Excuse drops the differences that an event may have caused during the scan.
func (a *Audit) Excuse(e *domain.Event) {
	if e.Type == domain.DrawHeld {
		maps.DeleteFunc(a.differing, func(id recordID, _ domain.ID) bool { return id.table == queueTable })
	}
	about := subjectOfEvent(e)
	for _, t := range tables {
		delete(a.differing, recordID{t, t.keyOf(about)})
	}
}

// DifferingEntries returns the buyers whose entry or place differs, some perhaps twice.
func (a *Audit) DifferingEntries() (userIDs []string) {
	for id := range a.differing {
		if id.table == entriesTable || id.table == queueTable {
			userIDs = append(userIDs, id.key)
		}
	}
	return userIDs
}

// Differences returns the orders that have a differing record, and whether any other record differs.
func (a *Audit) Differences() (orders map[domain.ID]bool, others bool) {
	orders = map[domain.ID]bool{}
	for _, orderID := range a.differing {
		if orderID == 0 {
			others = true
		} else {
			orders[orderID] = true
		}
	}
	return orders, others
}
