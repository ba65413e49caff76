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

// claim is one token's standing on every server. Each attempt has a token of its own, so that a
// late call of one attempt cannot undo the next.
type claim struct {
	locker *Locker
	key    string
	token  string

	mu        sync.Mutex
	lanes     []*lane
	withdrawn bool
}

// lane keeps a claim's calls to one server in order. Nobody waits for the slowest server, so a
// release could otherwise overtake the acquire that it is meant to undo.
type lane struct {
	server redis.UniversalClient
	idle   <-chan struct{} // closed when the latest call has ended
	absent bool            // the server's last word was that it lacks the token
}

func (l *Locker) newClaim(key string) *claim {
	c := &claim{locker: l, key: key, token: rand.Text()}
	idle := make(chan struct{})
	close(idle)
	for _, server := range l.servers {
		c.lanes = append(c.lanes, &lane{server: server, idle: idle})
	}
	return c
}

func (c *claim) acquire() *ballot {
	return c.ask(func(ctx context.Context, to *lane) vote {
		return acquireOn(ctx, to.server, c.key, c.token, c.locker.lease)
	})
}

func (c *claim) renew() *ballot {
	return c.ask(func(ctx context.Context, to *lane) vote {
		return renewOn(ctx, to.server, c.key, c.token, c.locker.lease)
	})
}

// spread takes the servers that refused or forgot the token, so that a lock won by a bare majority
// outlives the next failure. It would hide a loss unless a quorum has just renewed.
func (c *claim) spread() {
	c.ask(func(ctx context.Context, to *lane) vote {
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
	return c.ask(func(ctx context.Context, to *lane) vote {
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
func (c *claim) ask(call func(ctx context.Context, to *lane) vote) *ballot {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := newBallot(len(c.lanes), c.locker.quorum)
	for _, to := range c.lanes {
		previous, done := to.idle, make(chan struct{})
		started := c.locker.spawn(func() {
			defer close(done)
			<-previous
			ctx, cancel := context.WithDeadline(context.Background(), b.opened.Add(answerWithin))
			defer cancel()
			v := call(ctx, to)
			to.absent = v.err == nil && !v.ours
			b.box <- v
		})
		if started {
			to.idle = done
		} else {
			b.box <- vote{err: ErrClosed}
		}
	}
	return b
}
