package lock

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// ballot counts the servers' votes on one question.
type ballot struct {
	votes   chan vote
	askedAt time.Time
	servers int
	quorum  int

	ours     int
	refusals []vote
	failures []error
}

func newBallot(servers, quorum int) *ballot {
	return &ballot{votes: make(chan vote, servers), askedAt: time.Now(), servers: servers, quorum: quorum}
}

// count takes votes until enough returns true or all are in. A server that is silent at the deadline has
// failed. The only error is the end of ctx.
func (b *ballot) count(ctx context.Context, deadline time.Time, enough func() bool) error {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	for b.pending() > 0 && !enough() {
		select {
		case v := <-b.votes:
			b.add(v)
		case <-timer.C:
			b.close()
		case <-ctx.Done():
			return contextError(ctx)
		}
	}
	return nil
}

// confirmOwned counts until it is known whether the lock is still ours.
func (b *ballot) confirmOwned(ctx context.Context) error {
	if err := b.count(ctx, b.deadline(), func() bool { return b.won() || b.denied() }); err != nil {
		return err
	}
	switch {
	case b.won():
		return nil
	case b.denied():
		return ErrLost
	default:
		return b.unreachableError()
	}
}

func (b *ballot) add(v vote) {
	switch {
	case v.err != nil:
		b.failures = append(b.failures, v.err)
	case v.ours:
		b.ours++
	default:
		b.refusals = append(b.refusals, v)
	}
}

func (b *ballot) close() {
	for b.pending() > 0 {
		select {
		case v := <-b.votes:
			b.add(v)
		default:
			b.add(vote{err: errNoAnswer})
		}
	}
}

func (b *ballot) deadline() time.Time { return b.askedAt.Add(answerWithin) }
func (b *ballot) answered() int       { return b.ours + len(b.refusals) }
func (b *ballot) pending() int        { return b.servers - b.answered() - len(b.failures) }
func (b *ballot) won() bool           { return b.ours >= b.quorum }
func (b *ballot) denied() bool        { return b.servers-len(b.refusals) < b.quorum }
func (b *ballot) unreachable() bool   { return b.servers-len(b.failures) < b.quorum }

// holder reports whether one rival has a quorum, and how soon its first key lapses. That time is
// negative for a key that somebody set without a lease.
func (b *ballot) holder() (left time.Duration, found bool) {
	leases := map[string][]time.Duration{}
	for _, v := range b.refusals {
		leases[v.rival] = append(leases[v.rival], v.rivalLeft)
		if len(leases[v.rival]) == b.quorum {
			return slices.Min(leases[v.rival]), true
		}
	}
	return 0, false
}

func (b *ballot) unreachableError() error {
	err := fmt.Errorf("%w (%d of %d needed)", ErrUnreachable, b.quorum, b.servers)
	for _, failure := range b.failures {
		err = fmt.Errorf("%w; %w", err, failure)
	}
	return err
}
