// Package projector keeps the read model: Postgres as a pure function of the log.
//
// Rows and checkpoint change in one transaction, so a crash or a second delivery applies nothing
// twice, and the checkpoint, not the broker, says where to go on. Nothing here is needed to sell,
// and all of it can be rebuilt by [Store.Replay].
package projector

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

const liveSchema = "voucherd"

// Store is the connection to Postgres. It is safe for concurrent use.
type Store struct {
	// reads serves clients, and has a pool of its own so that they cannot starve the rest.
	reads, db *sqlx.DB
	dialer    *dialer
	admission admission
}

// Open does not connect yet. Like psql, and unlike lib/pq, it takes sslmode=prefer by default.
func Open(url string) (*Store, error) {
	config, err := pq.NewConfig(strings.TrimSpace(url))
	if err != nil {
		// The driver's message would quote the URL, password included.
		return nil, errors.New("the URL is malformed; it looks like postgres://user:password@host:5432/database, with the password percent-encoded")
	}
	if config.SSLMode == "" {
		config.SSLMode = pq.SSLModePrefer
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 3 * time.Second
	}
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, err
	}
	s := &Store{dialer: &dialer{open: map[net.Conn]bool{}}}
	connector.Dialer(s.dialer)
	pool := func(size int) *sqlx.DB {
		db := sqlx.NewDb(s.admission.openPool(connector), "postgres")
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(time.Minute)
		return db
	}
	s.reads, s.db = pool(8), pool(12)
	return s, nil
}

// Close ends all connections, also those that wait for a server that is frozen.
func (s *Store) Close() error {
	timer := time.AfterFunc(time.Second, s.dialer.closeAll)
	err := errors.Join(s.reads.Close(), s.db.Close())
	timer.Stop()
	s.dialer.closeAll()
	return err
}

// Ping says whether Postgres answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := abandonOnCancel(ctx, func() (bool, error) { return true, s.db.PingContext(ctx) })
	return err
}

// abandonOnCancel returns when the context ends, and leaves the call running. The driver alone would
// wait for a frozen server. The size of the pool bounds the number of abandoned calls.
func abandonOnCancel[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("no answer from Postgres: %w", ctx.Err())
	}
}

func (s *Store) transact(ctx context.Context, options *sql.TxOptions, work func(*sqlx.Tx) error) error {
	tx, err := s.db.BeginTxx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit or with the connection.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func execAll(ctx context.Context, tx *sqlx.Tx, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// isUnmigrated says whether the error is that of a database without our tables.
func isUnmigrated(err error) bool { return pq.As(err, "42P01", "3F000") != nil }

// dialer remembers its connections, so that Close can end those that hang.
type dialer struct {
	mu   sync.Mutex
	open map[net.Conn]bool
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d *dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

func (d *dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open[conn] = true
	return &trackedConn{Conn: conn, dialer: d}, nil
}

func (d *dialer) closeAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for conn := range d.open {
		_ = conn.Close() // Its user sees the error.
	}
	clear(d.open)
}

type trackedConn struct {
	net.Conn
	dialer *dialer
}

func (c *trackedConn) Close() error {
	c.dialer.mu.Lock()
	delete(c.dialer.open, c.Conn)
	c.dialer.mu.Unlock()
	return c.Conn.Close()
}
