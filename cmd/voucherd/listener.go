package main

import (
	"net"
	"sync/atomic"
	"time"
)

// unwatchedListener spares each request a system call. While a handler runs, net/http reads one
// byte without a deadline to notice a client that leaves. No handler here needs to know: commands
// run whether or not their client waits, and every look-up has a time limit.
type unwatchedListener struct{ net.Listener }

func (l unwatchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &unwatchedConn{TCPConn: tcp, resume: make(chan struct{}, 1)}, nil
	}
	return conn, err
}

// unwatchedConn puts that read off until it has a deadline, which is how net/http calls it off.
// Every other read has one, since the server has all its timeouts set.
type unwatchedConn struct {
	*net.TCPConn
	unbounded atomic.Bool
	resume    chan struct{}
}

func (c *unwatchedConn) Read(p []byte) (int, error) {
	for len(p) == 1 && c.unbounded.Load() {
		<-c.resume
	}
	return c.TCPConn.Read(p)
}

func (c *unwatchedConn) SetReadDeadline(deadline time.Time) error {
	if deadline.IsZero() {
		c.unbounded.Store(true)
		return c.TCPConn.SetReadDeadline(deadline)
	}
	defer c.resumeRead()
	return c.TCPConn.SetReadDeadline(deadline)
}

func (c *unwatchedConn) Close() error {
	defer c.resumeRead()
	return c.TCPConn.Close()
}

func (c *unwatchedConn) resumeRead() {
	if c.unbounded.Swap(false) {
		select {
		case c.resume <- struct{}{}:
		default:
		}
	}
}
