package ordering

import (
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

func TestABatchEndsWhereItsTermsGrowTooLong(t *testing.T) {
	for length, want := range map[int]int{100: 10, 60_000: 4, 2 * maxBatchBytes: 1} {
		var b backlog
		for range 10 {
			b.ready = append(b.ready, &request{command: domain.Command{Terms: &domain.Terms{Rules: strings.Repeat("r", length)}}})
		}
		if got := len(b.nextBatch()); got != want {
			t.Errorf("a batch has %d terms of %d bytes, want %d", got, length, want)
		}
	}
}

func TestABatchFitsIntoOneCallAndOneAppend(t *testing.T) {
	const most = eventstore.MaxBatch
	for action, want := range map[domain.Action]int{domain.ReadOrder: most, domain.Place: most, domain.Serve: most / 2} {
		var b backlog
		for range 2 * most {
			b.ready = append(b.ready, &request{command: domain.Command{Action: action}})
		}
		if got := len(b.nextBatch()); got != want {
			t.Errorf("a batch has %d commands of the action %s, want %d", got, action, want)
		}
	}
}
