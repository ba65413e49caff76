package testkit

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards loopback TCP connections to one server and disturbs them on demand.
//
// It knows no protocol. A request or a reply is whatever one read returned: a
// pipeline may come as one, and a large write as several.
type Proxy struct {
	target   string
	listener net.Listener
	ctx      context.Context // done once the test has ended
	workers  sync.WaitGroup

	mu     sync.Mutex
	links  map[*link]struct{}
	faults faults
}

type faults struct {
	refuse        bool
	delay         time.Duration
	loseReplies   bool
	loseNextReply *replyTrap
	onRequest     func([]byte)
}

// replyTrap springs once, however many connections match at the same moment.
type replyTrap struct {
	match  func(request []byte) bool
	sprung atomic.Bool
}

// link is one client's connection and its counterpart to the server.
type link struct {
	client, server *net.TCPConn
	doomed         atomic.Bool // the next reply closes the connection
	silent         atomic.Bool // nothing passes any more, not even a close
}

// NewProxy starts a proxy in front of targetAddr, a host:port.
func NewProxy(t testing.TB, targetAddr string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{target: targetAddr, listener: listener, ctx: ctx, links: map[*link]struct{}{}}
	p.workers.Go(p.accept)
	t.Cleanup(func() {
		cancel()
		listener.Close()
		p.Refuse(true)
		p.Cut()
		if !p.awaitWorkers() {
			t.Error("a proxy hook is still blocked after the test; let it also return on t.Context().Done()")
		}
	})
	return p
}

// Connections counts those that are open.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Addr is the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every open connection. New ones are served as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Silence lets nothing more through the open connections, as a firewall that has forgotten them
// does. Neither end learns when the other closes. New ones are served as before.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Refuse makes the proxy close new connections at once. Open ones go on until Cut.
func (p *Proxy) Refuse(on bool) { p.set(func(f *faults) { f.refuse = on }) }

// Delay holds each request for d before it is forwarded.
func (p *Proxy) Delay(d time.Duration) { p.set(func(f *faults) { f.delay = d }) }

// LoseReplies forwards requests but drops all that comes back. A connection that
// lost something may be out of step afterwards, so follow it with Cut.
func (p *Proxy) LoseReplies(on bool) { p.set(func(f *faults) { f.loseReplies = on }) }

// LoseNextReply forwards the first request that match accepts, then closes that
// connection in place of the next thing that the server sends on it.
func (p *Proxy) LoseNextReply(match func(request []byte) bool) {
	p.set(func(f *faults) { f.loseNextReply = &replyTrap{match: match} })
}

// OnRequest runs hook before each request is forwarded; nil removes it. A hook
// that blocks holds up its own connection only, so several may run at once.
func (p *Proxy) OnRequest(hook func(request []byte)) { p.set(func(f *faults) { f.onRequest = hook }) }

func (p *Proxy) set(change func(*faults)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.faults)
}

func (p *Proxy) currentFaults() faults {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(p.ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{client: client.(*net.TCPConn), server: server.(*net.TCPConn)}
	if !p.admit(l) {
		return
	}
	defer p.forget(l)

	var requests sync.WaitGroup
	requests.Go(func() { p.forwardRequests(l) })
	p.forwardReplies(l)
	requests.Wait()
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.faults.refuse {
		return false
	}
	p.links[l] = struct{}{}
	return true
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) forwardRequests(l *link) {
	// Only half closed, so that the server still reads all that was forwarded.
	defer func() {
		if !l.silent.Load() {
			_ = l.server.CloseWrite()
		}
	}()
	eachRead(l.client, func(request []byte) bool {
		if hook := p.currentFaults().onRequest; hook != nil {
			hook(bytes.Clone(request))
		}
		if l.silent.Load() {
			return true
		}
		f := p.currentFaults() // the hook may have changed them
		if f.delay > 0 {
			select {
			case <-time.After(f.delay):
			case <-p.ctx.Done():
				return false
			}
		}
		if f.loseNextReply.springs(request) {
			l.doomed.Store(true)
		}
		_, err := l.server.Write(request)
		return err == nil
	})
}

func (p *Proxy) forwardReplies(l *link) {
	eachRead(l.server, func(reply []byte) bool {
		if l.doomed.Load() {
			return false
		}
		f := p.currentFaults()
		if f.loseReplies || l.silent.Load() {
			return true
		}
		_, err := l.client.Write(reply)
		return err == nil
	})
	if !l.silent.Load() {
		l.client.Close()
	}
	// Closing with replies unread would reset the connection under the server.
	_, _ = io.Copy(io.Discard, l.server)
}

func (p *Proxy) awaitWorkers() bool {
	done := make(chan struct{})
	go func() {
		p.workers.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

func (t *replyTrap) springs(request []byte) bool {
	return t != nil && !t.sprung.Load() && t.match(request) && t.sprung.CompareAndSwap(false, true)
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

// eachRead hands every read to handle, until that returns false or conn ends.
func eachRead(conn net.Conn, handle func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := conn.Read(buffer)
		if n > 0 && !handle(buffer[:n]) || err != nil {
			return
		}
	}
}
