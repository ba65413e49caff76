package lock

import (
	"context"
	"math/rand/v2"
	"time"

	"voucherd/internal/pause"
)

const (
	// stragglerGrace is how long a split vote waits for the remaining servers, which may be frozen.
	stragglerGrace = 50 * time.Millisecond
	// maxTrySplits bounds TryAcquire's retries after a split vote. A few let one of the contenders win.
	maxTrySplits = 5

	firstBackoff = 4 * time.Millisecond
	maxDoublings = 6
)

// refusal says why an attempt did not get the lock.
type refusal struct {
	// split means that nobody was seen to have a quorum, so no release may ever be announced.
	split      bool
	holderLeft time.Duration
}

// Acquire waits for the lock until ctx ends, or fails with ErrUnreachable. It re-enters at once when
// ctx descends from the Context of a Held of this Locker and name. Every Held needs its own Release.
//
// ctx bounds the wait only: its end neither frees the lock nor ends the Held's context.
func (l *Locker) Acquire(ctx context.Context, name string) (*Held, error) {
	key := keyOf(name)
	if held, err := l.reenter(ctx, key); held != nil || err != nil {
		return held, err
	}
	// Register before the first attempt, so that no release is missed.
	waiter := l.waiters.enter(key)
	held, err := l.acquireOrWait(ctx, key, waiter)
	waiter.leave(held != nil)
	return held, err
}

// TryAcquire is Acquire that returns ErrHeld in place of waiting.
func (l *Locker) TryAcquire(ctx context.Context, name string) (*Held, error) {
	key := keyOf(name)
	if held, err := l.reenter(ctx, key); held != nil || err != nil {
		return held, err
	}
	for splits := 0; ; splits++ {
		held, refused, err := l.attempt(ctx, key)
		switch {
		case held != nil || err != nil:
			return held, err
		case !refused.split || splits == maxTrySplits:
			return nil, ErrHeld
		case !pause.For(ctx, backoff(splits)):
			return nil, contextError(ctx)
		}
	}
}

func (l *Locker) acquireOrWait(ctx context.Context, key string, waiter *waiter) (*Held, error) {
	for splits := 0; ; {
		held, refused, err := l.attempt(ctx, key)
		if held != nil || err != nil {
			return held, err
		}
		// After a split vote a release wakes nobody, or the same contenders would collide again.
		var released <-chan struct{}
		wait := l.recheck
		if refused.split {
			wait = backoff(splits)
			splits++
		} else {
			released, splits = waiter.released(), 0
			if refused.holderLeft >= 0 {
				wait = min(wait, refused.holderLeft+time.Millisecond)
			}
		}
		select {
		case <-released:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, contextError(ctx)
		case <-l.lifetime.Done():
			return nil, ErrClosed
		}
	}
}

// attempt asks every server once. Without a quorum it releases the keys that it got.
func (l *Locker) attempt(ctx context.Context, key string) (*Held, refusal, error) {
	c := l.newClaim(key)
	b := c.acquire()
	err := l.countAttempt(ctx, b)
	switch {
	case err != nil:
		c.withdraw(releaseChannel)
		return nil, refusal{}, err
	case b.won():
		return l.beginOwnership(c, b.askedAt).newHeld(ctx), refusal{}, nil
	default:
		// If this were announced, the waiters would keep waking each other while any server is free.
		c.withdraw(unannounced)
		left, found := b.holder()
		return nil, refusal{split: !found, holderLeft: left}, nil
	}
}

func (l *Locker) countAttempt(ctx context.Context, b *ballot) error {
	err := b.count(ctx, b.deadline(), func() bool { return b.answered() >= b.quorum || b.unreachable() })
	if err == nil {
		err = b.count(ctx, time.Now().Add(stragglerGrace), func() bool {
			_, taken := b.holder()
			return taken || b.won() || b.unreachable()
		})
	}
	switch {
	case err != nil:
		return err
	case l.lifetime.Err() != nil:
		return ErrClosed
	case b.unreachable():
		return b.unreachableError()
	case b.won() && l.leaseLeft(b.askedAt) <= 0:
		return errGrantedTooLate
	}
	return nil
}

// backoff is random and grows, so that contenders who split the vote do not retry together.
func backoff(splits int) time.Duration {
	return time.Millisecond + rand.N(firstBackoff<<min(splits, maxDoublings))
}
