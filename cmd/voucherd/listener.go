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
//   - It moves the read deadline five times a request, and most requests need one read.
//
// Measured: 7% less of voucherd's CPU for an order (docs/performance.md).
type leanConn struct {
	*net.TCPConn
	mu       sync.Mutex
	deadline time.Time
	// readingSince is zero between reads.
	readingSince time.Time
}

// SetReadDeadline passes the deadline on only while somebody reads.
func (c *leanConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	if c.readingSince.IsZero() {
		return nil
	}
	return c.TCPConn.SetReadDeadline(deadline)
}

func (c *leanConn) Read(p []byte) (int, error) {
	if wanted, err := c.beginRead(len(p)); !wanted || err != nil {
		return 0, err
	}
	defer c.endRead()
	return c.TCPConn.Read(p)
}

// beginRead turns down the read that watches the client. Every other read has a deadline, since
// the server has all its timeouts set.
func (c *leanConn) beginRead(size int) (wanted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size == 1 && c.deadline.IsZero() {
		return false, nil
	}
	c.readingSince = time.Now()
	return true, c.TCPConn.SetReadDeadline(c.deadline)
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
