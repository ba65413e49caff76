package ordering

import (
	"strings"
	"testing"

	"voucherd/domain"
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
