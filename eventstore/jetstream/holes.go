package jetstream

import (
	"context"
	"math"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// span is the sequences from one up to, and without, another.
type span struct{ from, end uint64 }

func spanFrom(sequence uint64) span { return span{from: sequence, end: math.MaxUint64} }

func (s span) overlaps(other span) bool { return s.from < other.end && other.from < s.end }

// holes are the sequences that a leader has given out and does not hold. Either they were deleted on
// purpose, on all replicas, or this one has lost them.
type holes struct {
	leader  string
	missing uint64
	spans   []span
}

func countMissing(info *natsjs.StreamInfo) uint64 { return info.State.LastSeq - info.State.Msgs }

func listHoles(info *natsjs.StreamInfo) *holes {
	h := &holes{leader: leaderOf(info), missing: countMissing(info)}
	if info.State.FirstSeq > 1 {
		h.spans = append(h.spans, span{from: 1, end: info.State.FirstSeq})
	}
	for _, sequence := range slices.Sorted(slices.Values(info.State.Deleted)) {
		if last := len(h.spans) - 1; last >= 0 && h.spans[last].end == sequence {
			h.spans[last].end++
		} else {
			h.spans = append(h.spans, span{from: sequence, end: sequence + 1})
		}
	}
	return h
}

// confirmHoles fails unless the leader's holes within a span are those of the log.
func (l *log) confirmHoles(ctx context.Context, info *natsjs.StreamInfo, within span) error {
	if info.Config.Replicas <= 1 || countMissing(info) == 0 {
		return nil
	}
	known := l.holes.Load()
	if known == nil || known.leader != leaderOf(info) || known.missing != countMissing(info) {
		var err error
		if info, err = l.infoWith(ctx, natsjs.WithDeletedDetails(true)); err != nil {
			return err
		}
		known = listHoles(info)
		l.holes.Store(known)
	}
	var spans []span
	for _, hole := range known.spans {
		if hole.overlaps(within) {
			spans = append(spans, hole)
		}
	}
	return l.confirmAbsent(ctx, info, everything, spans)
}
