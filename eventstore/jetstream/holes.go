package jetstream

import (
	"context"
	"fmt"
	"math"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// span is a range of sequences. It includes from and excludes end.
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

// leadersHoles caches the list, and fetches it again when the leader or the number of holes has changed.
func (l *log) leadersHoles(ctx context.Context, info *natsjs.StreamInfo) (*holes, error) {
	if known := l.holes.Load(); known != nil && known.leader == leaderOf(info) && known.missing == countMissing(info) {
		return known, nil
	}
	info, err := l.infoWith(ctx, natsjs.WithDeletedDetails(true))
	if err != nil {
		return nil, err
	}
	listed := listHoles(info)
	l.holes.Store(listed)
	return listed, nil
}

// checkDeleted takes a span of which the server has given no message. It fails unless the server lists
// the whole span as deleted.
func (l *log) checkDeleted(ctx context.Context, s span) error {
	known, err := l.leadersHoles(ctx, l.latestInfo.Load())
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(known.spans, func(hole span) bool { return hole.from <= s.from && s.end <= hole.end }) {
		return fmt.Errorf("the server cannot read its messages from %d on: its files are damaged", s.from)
	}
	return nil
}

// confirmHoles fails unless a majority of the replicas has the leader's holes within a span too.
func (l *log) confirmHoles(ctx context.Context, info *natsjs.StreamInfo, within span) error {
	if info.Config.Replicas <= 1 || countMissing(info) == 0 {
		return nil
	}
	known, err := l.leadersHoles(ctx, info)
	if err != nil {
		return err
	}
	var spans []span
	for _, hole := range known.spans {
		if hole.overlaps(within) {
			spans = append(spans, hole)
		}
	}
	return l.confirmAbsent(ctx, l.latestInfo.Load(), everything, spans)
}
