// Package pgconn makes connections to Postgres on which every call ends.
//
// When a context ends, lib/pq asks the server to cancel the statement and goes on reading the socket,
// for good if that has gone silent. Here every call has a deadline, and one that outlasts it loses its
// socket. Connections seldom go silent alone, so the others that were open then are not used again.
package pgconn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lib/pq"
)

// Connector is a [driver.Connector]. Pools that share one learn of silence from each other.
type Connector struct {
	hosts []pq.Config
	// unsupported is why no connection can be made. It does not fail NewConnector, since an instance
	// sells without Postgres.
	unsupported error
	// firstHost is the index of the host to try first.
	firstHost atomic.Int64
	// silences counts the calls that have lost their socket.
	silences atomic.Int64

	life context.Context
	end  context.CancelFunc
}

// NewConnector takes what psql takes: a URL, or pairs of key and value. Its errors hold no password.
func NewConnector(address string) (*Connector, error) {
	config, err := parse(address)
	if err != nil {
		return nil, err
	}
	c := &Connector{unsupported: dropClientParameters(config.Runtime)}
	c.hosts = eachHost(config)
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// CloseSockets ends every connection, also those that are in use.
func (c *Connector) CloseSockets() { c.end() }

// Driver is part of [driver.Connector].
func (*Connector) Driver() driver.Driver { return pq.Driver{} }

// Connect tries the hosts in turn.
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.unsupported != nil {
		return nil, c.unsupported
	}
	var failures []error
	first := int(c.firstHost.Load())
	for i := range c.hosts {
		index := (first + i) % len(c.hosts)
		host := &c.hosts[index]
		connection, err := c.connectTo(ctx, host)
		if err == nil || len(c.hosts) == 1 {
			return connection, err
		}
		failures = append(failures, fmt.Errorf("host %s, port %d: %w", host.Host, host.Port, err))
		if errors.Is(err, context.DeadlineExceeded) { // Or else it would use up every caller's time.
			c.firstHost.Store(int64(index + 1))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(failures...)
}

func (c *Connector) connectTo(ctx context.Context, host *pq.Config) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, host.ConnectTimeout)
	defer cancel()
	plain, err := pq.NewConnectorConfig(*host)
	if err != nil {
		return nil, err
	}
	sockets := &dialer{life: c.life}
	plain.Dialer(sockets)
	silences := c.silences.Load()

	stopWatching := context.AfterFunc(ctx, sockets.closeLatest)
	opened, err := plain.Connect(ctx)
	if inTime := stopWatching(); !inTime {
		err = noAnswer(ctx)
	}
	if err != nil {
		sockets.closeLatest()
		return nil, err
	}
	return &conn{
		driverConn: opened.(driverConn), // lib/pq asserts each of these interfaces.
		socket:     sockets.takeLatest(), connector: c, silencesBefore: silences,
	}, nil
}

func noAnswer(ctx context.Context) error {
	return fmt.Errorf("no answer from Postgres: %w", ctx.Err())
}
