package pgconn

import (
	"context"
	"net"
	"sync"
	"time"
)

// dialer makes the sockets of one connection: those of its login, and later those that cancel a
// statement. It keeps only the latest open, because the driver forgets to close a socket on which
// the server has declined TLS.
type dialer struct {
	// life ends all sockets.
	life context.Context

	mu     sync.Mutex
	latest net.Conn
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(d.life, network, address)
}

func (d *dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.life, timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

func (d *dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	d.closeLatest()
	opened, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = &socket{Conn: opened, stopWatching: context.AfterFunc(d.life, func() { _ = opened.Close() })}
	return d.latest, nil
}

// takeLatest leaves the closing to the caller. It returns nil if there is no socket.
func (d *dialer) takeLatest() net.Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	latest := d.latest
	d.latest = nil
	return latest
}

func (d *dialer) closeLatest() {
	if latest := d.takeLatest(); latest != nil {
		_ = latest.Close() // The driver may have closed it already.
	}
}

type socket struct {
	net.Conn
	stopWatching func() bool
}

func (s *socket) Close() error {
	s.stopWatching()
	return s.Conn.Close()
}
