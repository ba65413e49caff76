package conformance

import (
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// repairEntry passes over the versions between after and its own.
func repairEntry(voucherID string, after, version int64) eventstore.Entry {
	return eventstore.NewEntry(&domain.Event{
		Type: domain.VoucherRepaired, VoucherID: voucherID, Version: version, At: 1, CommandID: domain.ID(version),
		Terms:  &domain.Terms{Kind: domain.Flash, Title: "A voucher", Stock: 10, PerUserLimit: 1},
		Repair: &domain.Repair{PassesFrom: after + 1, PassesTo: version - 1},
	})
}

func (s *suite) appendTo(voucherID string, entries ...eventstore.Entry) {
	s.Helper()
	positions, err := s.log.Append(s.Context(), eventstore.Batch{Entries: entries, After: map[string]eventstore.Position{voucherID: s.tails[voucherID]}})
	if err != nil {
		s.Fatal(err)
	}
	s.tails[voucherID], s.versions[voucherID] = positions[len(entries)-1], entries[len(entries)-1].Version
}

func (s *suite) repair() {
	s.add("a", "a", "b", "a", "a", "a", "b")
	s.appendTo("a", repairEntry("a", 5, 100))
	s.want([]eventstore.Record{s.head("a")}, "a100")
	s.add("b")
	s.appendTo("a", entry("a", 101, "u"), repairEntry("a", 101, 200), entry("a", 201, "u"))
	s.appendTo("lost", repairEntry("lost", 0, 50), entry("lost", 51, "u"))
	s.add("a", "lost")
	s.wantConflict(eventstore.Batch{Entries: []eventstore.Entry{entry("a", 203, "u"), entry("a", 300, "u")}, After: s.tails})

	s.want(s.all("a"), "a1", "a2", "a3", "a4", "a5", "a100", "a101", "a200", "a201", "a202")
	s.want(s.all("lost"), "lost50", "lost51", "lost52")
	if ids := must(s.log.Vouchers(s.Context())); !slices.Equal(ids, []string{"a", "b", "lost"}) {
		s.Fatalf("the vouchers are %v", ids)
	}
}

func (s *suite) repairAddedByHand() {
	s.add("a")
	s.Publish("a", repairEntry("a", 1, 100).Data)
	s.Publish("lost", repairEntry("lost", 0, 50).Data)
	s.want([]eventstore.Record{s.head("a"), s.head("lost")}, "a100", "lost50")
	s.tails["a"], s.versions["a"] = s.head("a").Position, 100
	s.add("a")
	s.want(s.all("a"), "a1", "a100", "a101")
}
