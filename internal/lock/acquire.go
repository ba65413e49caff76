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
	// maxTrySplits keeps TryAcquire from waiting, yet lets one of several who collided win.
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
	// Entering before the first attempt leaves no gap in which a release goes unheard.
	waiter := l.lobby.enter(key)
	held, err := l.contend(ctx, key, waiter)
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
			return nil, whyEnded(ctx)
		}
	}
}

func (l *Locker) contend(ctx context.Context, key string, waiter *waiter) (*Held, error) {
	for splits := 0; ; {
		held, refused, err := l.attempt(ctx, key)
		if held != nil || err != nil {
			return held, err
		}
		// A split is deaf to releases, which would make the same contenders collide again.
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
			return nil, whyEnded(ctx)
		case <-l.open.Done():
			return nil, ErrClosed
		}
	}
}

// attempt asks every server once, and gives back whatever falls short of the lock.
func (l *Locker) attempt(ctx context.Context, key string) (*Held, refusal, error) {
	c := l.newClaim(key)
	b := c.acquire()
	err := l.countAttempt(ctx, b)
	switch {
	case err != nil:
		c.withdraw(releases)
		return nil, refusal{}, err
	case b.won():
		return l.beginTenure(c, b.opened).newHeld(ctx), refusal{}, nil
	default:
		// Announced, this would have the waiters wake each other for as long as a server is free.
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
	case l.open.Err() != nil:
		return ErrClosed
	case b.unreachable():
		return b.unreachableError()
	case b.won() && l.leaseLeft(b.opened) <= 0:
		return errGrantedStale
	}
	return nil
}

// backoff is random and grows, so that contenders who split the servers among them fall out of step.
func backoff(splits int) time.Duration {
	return time.Millisecond + rand.N(firstBackoff<<min(splits, maxDoublings))
}
