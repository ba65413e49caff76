package main

import (
	"net"
	"sync"
	"time"
)

// leanConn spares each request two costs of net/http:
//
//   - While a handler runs, it reads one byte without a deadline to notice a client that leaves. No
//     handler here needs to know: commands run whether or not their client waits, and every look-up
//     has a time limit.
//   - It moves the deadlines seven times a request, where once a second would do.
//
// docs/performance.md has the gain.
type leanConn struct {
	*net.TCPConn
	mu       sync.Mutex
	deadline time.Time
	// readingSince is zero between reads.
	readingSince time.Time
	// socketReads and socketWrites are the deadlines that the socket has.
	socketReads, socketWrites roughDeadline
}

// deadlineSlack is how much later than asked a deadline may take effect.
const deadlineSlack = time.Second

type roughDeadline struct{ at time.Time }

// moveTo calls set, unless the deadline is near enough as it is.
func (d *roughDeadline) moveTo(wanted time.Time, set func(time.Time) error) error {
	if late := d.at.Sub(wanted); late >= 0 && late <= deadlineSlack {
		return nil
	}
	d.at = wanted
	if !wanted.IsZero() {
		d.at = wanted.Add(deadlineSlack)
	}
	return set(d.at)
}

// SetWriteDeadline ignores the clearing after each reply, since the next request sets its own.
func (c *leanConn) SetWriteDeadline(deadline time.Time) error {
	if deadline.IsZero() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.socketWrites.moveTo(deadline, c.TCPConn.SetWriteDeadline)
}

// SetReadDeadline passes the deadline on only while somebody reads.
func (c *leanConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	if c.readingSince.IsZero() {
		return nil
	}
	return c.socketReads.moveTo(deadline, c.TCPConn.SetReadDeadline)
}

func (c *leanConn) Read(p []byte) (int, error) {
	if wanted, err := c.beginRead(len(p)); !wanted || err != nil {
		return 0, err
	}
	defer c.endRead()
	return c.TCPConn.Read(p)
}

// beginRead reports false for the one-byte read with which net/http watches for a client that leaves.
// Only that read has no deadline, since the server has all its timeouts set.
func (c *leanConn) beginRead(size int) (wanted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size == 1 && c.deadline.IsZero() {
		return false, nil
	}
	c.readingSince = time.Now()
	return true, c.socketReads.moveTo(c.deadline, c.TCPConn.SetReadDeadline)
}

func (c *leanConn) endRead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readingSince = time.Time{}
}

// silence is how long the current read has waited for the client, or zero.
func (c *leanConn) silence(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readingSince.IsZero() {
		return 0
	}
	return now.Sub(c.readingSince)
}
