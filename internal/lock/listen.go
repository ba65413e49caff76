package lock

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/pause"
)

const resubscribePause = 250 * time.Millisecond

// listen keeps one subscription on each server until stop. Failures are not reported: a waiter
// also polls, and so finds both a free lock and a dead server.
func (l *Locker) listen() (stop func()) {
	ctx, stop := context.WithCancel(l.lifetime)
	for _, server := range l.servers {
		l.spawn(func() {
			for {
				l.relayReleases(ctx, server)
				if !pause.For(ctx, resubscribePause) {
					return
				}
			}
		})
	}
	return stop
}

// relayReleases returns when its connection breaks or ctx ends.
func (l *Locker) relayReleases(ctx context.Context, server redis.UniversalClient) {
	subscription := server.Subscribe(ctx)
	defer subscription.Close()
	connecting, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if subscription.Subscribe(connecting, releaseChannel) != nil {
		return
	}
	// Receive does not notice a cancelled context.
	stop := context.AfterFunc(ctx, func() { subscription.Close() })
	defer stop()
	for {
		received, err := subscription.Receive(ctx)
		if err != nil {
			return
		}
		switch received := received.(type) {
		case *redis.Subscription:
			l.waiters.wakeAll() // Any lock may have been released before this took effect.
		case *redis.Message:
			l.waiters.wake(received.Payload)
		}
	}
}
