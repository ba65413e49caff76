package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/pause"
)

const (
	// maxGapInGroup is how many sequences may lie between spans that one reader checks together. Beyond
	// it, a new reader is cheaper than reading on.
	maxGapInGroup = 20_000
	// deletionLag lets the followers apply a deletion that the leader has just made.
	deletionLag = 250 * time.Millisecond
	// damageCacheTime is how long a finding of damage is reused, so that not every caller asks the followers.
	damageCacheTime = time.Second
)

// absences are the spans in which a majority of the replicas has no message that matches a filter.
type absences struct {
	mu        sync.RWMutex
	confirmed map[absence]bool

	// asking lets one caller at a time ask the followers, and guards lastDamage.
	asking     chan struct{}
	lastDamage damage
}

type absence struct {
	filter string
	span
}

type damage struct {
	leader string
	in     absence
	at     time.Time
	err    error
}

func newAbsences() *absences {
	return &absences{confirmed: map[absence]bool{}, asking: make(chan struct{}, 1)}
}

func (a *absences) has(filter string, s span) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.confirmed[absence{filter, s}]
}

func (a *absences) add(filter string, spans []span) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range spans {
		a.confirmed[absence{filter, s}] = true
	}
}

// confirmAbsent fails unless enough followers agree with the leader that the spans, which are in
// order, hold nothing that matches the filter.
func (l *log) confirmAbsent(ctx context.Context, info *natsjs.StreamInfo, filter string, spans []span) error {
	isConfirmed := func(s span) bool { return l.absences.has(filter, s) }
	spans = slices.DeleteFunc(spans, isConfirmed)
	if len(spans) == 0 || info.Config.Replicas <= 1 {
		return nil
	}
	select {
	case l.absences.asking <- struct{}{}:
		defer func() { <-l.absences.asking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for spans = slices.DeleteFunc(spans, isConfirmed); len(spans) > 0; {
		near := 1
		for near < len(spans) && spans[near].from-spans[0].end < maxGapInGroup {
			near++
		}
		if err := l.confirmGroup(ctx, info, filter, spans[:near]); err != nil {
			return err
		}
		l.absences.add(filter, spans[:near])
		spans = spans[near:]
	}
	return nil
}

// confirmGroup asks a second time before it reports damage, since a follower may lag behind a deletion.
func (l *log) confirmGroup(ctx context.Context, info *natsjs.StreamInfo, filter string, spans []span) error {
	last, asked := &l.absences.lastDamage, absence{filter, spans[0]}
	if last.leader == leaderOf(info) && last.in == asked && time.Since(last.at) < damageCacheTime {
		return last.err
	}
	err := l.askFollowers(ctx, info, filter, spans)
	if errors.Is(err, eventstore.ErrDamagedReplica) && pause.For(ctx, deletionLag) {
		err = l.askFollowers(ctx, info, filter, spans)
	}
	if errors.Is(err, eventstore.ErrDamagedReplica) {
		*last = damage{leader: leaderOf(info), in: asked, at: time.Now(), err: err}
	}
	return err
}

func (l *log) askFollowers(ctx context.Context, info *natsjs.StreamInfo, filter string, spans []span) error {
	asked, agreeing := map[string]bool{leaderOf(info): true}, 1
	failure := errors.New("no reader was placed on a follower")
	for reader, err := range l.readersOnAnyNode(ctx, filter, spans[0].from) {
		if err != nil {
			failure = err
			continue
		}
		node := nodeOf(reader)
		if asked[node] {
			continue
		}
		asked[node] = true
		switch held, err := l.findWithin(ctx, reader, spans, info); {
		case err != nil:
			failure = fmt.Errorf("%s: %w", node, err)
		case held != 0:
			return damagedLeader(info, fmt.Sprintf("lacks message %d, which %s has", held, node))
		default:
			agreeing++
		}
		if 2*agreeing > info.Config.Replicas {
			return nil
		}
		if len(asked) == info.Config.Replicas {
			break
		}
	}
	return fmt.Errorf("the stream's leader skips message %d, and too few other replicas confirm that: %w", spans[0].from, cmp.Or(ctx.Err(), failure))
}

// findWithin returns the first sequence within the spans that a reader delivers, or zero once it has
// passed them all.
func (l *log) findWithin(ctx context.Context, reader natsjs.Consumer, spans []span, info *natsjs.StreamInfo) (uint64, error) {
	source, err := l.startPull(ctx, reader)
	if err != nil {
		return 0, err
	}
	defer source.stop()
	pending := reader.CachedInfo().NumPending
	for delivered := uint64(1); len(spans) > 0; delivered++ {
		isAtTheEnd := pending == 0 && spans[0].end > info.State.LastSeq
		if isAtTheEnd && isCurrent(info, nodeOf(reader)) {
			break
		}
		d, arrived, err := source.await(ctx, consumerTimeout)
		if err != nil {
			return 0, err
		}
		if !arrived || d.consumerSequence != delivered {
			return 0, errors.New("it is behind, or cannot be read")
		}
		sequence := d.record.Position.Major
		for len(spans) > 0 && spans[0].end <= sequence {
			spans = spans[1:]
		}
		if len(spans) > 0 && spans[0].from <= sequence {
			return sequence, nil
		}
		pending = d.pending
	}
	return 0, nil
}

func isCurrent(info *natsjs.StreamInfo, follower string) bool {
	return slices.ContainsFunc(info.Cluster.Replicas, func(peer *natsjs.PeerInfo) bool { return peer.Name == follower && peer.Current })
}

func damagedLeader(info *natsjs.StreamInfo, fault string) error {
	return domain.Errorf(eventstore.ErrDamagedReplica,
		"the replica on %s is damaged and leads the stream: it %s. Let one of the other replicas lead with `nats stream cluster step-down %s`, "+
			"and then mend this one as the runbook says", leaderOf(info), fault, streamName)
}
