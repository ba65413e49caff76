package lock

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// answerWithin is how long a server may take before it counts as unreachable.
const answerWithin = time.Second

// claim is one attempt's calls to all servers. Each attempt has a token of its own, so that a
// late call of one attempt cannot undo the next.
type claim struct {
	locker *Locker
	key    string
	token  string

	mu        sync.Mutex
	links     []*link
	withdrawn bool
}

// link keeps a claim's calls to one server in order. Nobody waits for the slowest server, so a
// release could otherwise overtake the acquire that it is meant to undo.
type link struct {
	server redis.UniversalClient
	idle   <-chan struct{} // closed when the latest call has ended
	absent bool            // the server's last reply said that it lacks the token
}

func (l *Locker) newClaim(key string) *claim {
	c := &claim{locker: l, key: key, token: rand.Text()}
	idle := make(chan struct{})
	close(idle)
	for _, server := range l.servers {
		c.links = append(c.links, &link{server: server, idle: idle})
	}
	return c
}

func (c *claim) acquire() *ballot {
	return c.ask(func(ctx context.Context, to *link) vote {
		return acquireOn(ctx, to.server, c.key, c.token, c.locker.lease)
	})
}

func (c *claim) renew() *ballot {
	return c.ask(func(ctx context.Context, to *link) vote {
		return renewOn(ctx, to.server, c.key, c.token, c.locker.lease)
	})
}

// extendToOtherServers acquires the key where it was refused or forgotten, so that a lock won by a
// bare majority outlives the next failure. Call it only after a quorum has renewed: at any other
// time it could hide that the lock was lost.
func (c *claim) extendToOtherServers() {
	c.ask(func(ctx context.Context, to *link) vote {
		if !to.absent || c.isWithdrawn() {
			return vote{ours: !to.absent}
		}
		return acquireOn(ctx, to.server, c.key, c.token, c.locker.lease)
	})
}

func (c *claim) withdraw(channel string) *ballot {
	c.mu.Lock()
	c.withdrawn = true
	c.mu.Unlock()
	return c.ask(func(ctx context.Context, to *link) vote {
		if to.absent {
			return vote{}
		}
		return releaseOn(ctx, to.server, c.key, c.token, channel)
	})
}

func (c *claim) isWithdrawn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.withdrawn
}

// ask calls all servers at once. The calls go on when nobody counts the ballot any more.
func (c *claim) ask(call func(ctx context.Context, to *link) vote) *ballot {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := newBallot(len(c.links), c.locker.quorum)
	for _, to := range c.links {
		previous, done := to.idle, make(chan struct{})
		started := c.locker.spawn(func() {
			defer close(done)
			<-previous
			ctx, cancel := context.WithDeadline(context.Background(), b.deadline())
			defer cancel()
			v := call(ctx, to)
			to.absent = v.err == nil && !v.ours
			b.votes <- v
		})
		if started {
			to.idle = done
		} else {
			b.votes <- vote{err: ErrClosed}
		}
	}
	return b
}
