package pgconn

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
)

// driverConn is what database/sql uses of a connection of lib/pq.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// conn runs everything that waits for the server as a call.
type conn struct {
	driverConn
	socket    net.Conn
	connector *Connector
	// silencesBefore is the connector's count from before this connection was made.
	silencesBefore int64
	// lastCopy may be closed already.
	lastCopy *statement
}

func (c *conn) start(ctx context.Context) *call {
	return startCall(ctx, func() {
		c.connector.silences.Add(1)
		_ = c.socket.Close() // The call fails with it.
	})
}

func (c *conn) IsValid() bool {
	return c.connector.silences.Load() == c.silencesBefore && c.driverConn.IsValid()
}

// ResetSession is asked before the pool uses a connection again.
func (c *conn) ResetSession(ctx context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}

func (c *conn) Ping(ctx context.Context) error {
	call := c.start(ctx)
	return call.end(c.driverConn.Ping(call.ctx))
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	call := c.start(ctx)
	result, err := c.driverConn.ExecContext(call.ctx, query, args)
	return result, call.end(err)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	call := c.start(ctx)
	opened, err := c.driverConn.QueryContext(call.ctx, query, args)
	if err != nil {
		return nil, call.end(err)
	}
	return &rows{Rows: opened, call: call}, nil
}

type rows struct {
	driver.Rows
	call *call
}

func (r *rows) Next(values []driver.Value) error {
	err := r.Rows.Next(values)
	if errors.Is(err, io.EOF) {
		return err
	}
	return r.call.explain(err)
}

func (r *rows) Close() error { return r.call.end(r.Rows.Close()) }

// PrepareContext is for COPY, which is one call until its statement is closed.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	call := c.start(ctx)
	prepared, err := c.driverConn.PrepareContext(call.ctx, query)
	if err != nil {
		return nil, call.end(err)
	}
	c.lastCopy = &statement{Stmt: prepared, call: call}
	return c.lastCopy, nil
}

type statement struct {
	driver.Stmt
	call     *call
	isClosed bool
}

func (s *statement) Exec(values []driver.Value) (driver.Result, error) {
	result, err := s.Stmt.Exec(values) //nolint:staticcheck // The driver's COPY has no ExecContext.
	return result, s.call.explain(err)
}

func (s *statement) Close() error {
	if s.isClosed {
		return nil
	}
	s.isClosed = true
	return s.call.end(s.Stmt.Close())
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	call := c.start(ctx)
	// The driver would watch the context until the commit. database/sql does that already.
	begun, err := c.driverConn.BeginTx(context.WithoutCancel(ctx), options)
	if err := call.end(err); err != nil {
		return nil, err
	}
	return &transaction{tx: begun, conn: c, ctx: ctx}, nil
}

type transaction struct {
	tx   driver.Tx
	conn *conn
	ctx  context.Context
}

func (t *transaction) Commit() error {
	call := t.conn.start(t.ctx)
	return call.end(t.tx.Commit())
}

// Rollback first ends an open COPY, for which the driver reads the socket in a goroutine. database/sql
// would close it only afterwards.
func (t *transaction) Rollback() error {
	if t.conn.lastCopy != nil {
		_ = t.conn.lastCopy.Close() // Its rows are unwanted.
	}
	call := t.conn.start(t.ctx)
	return call.end(t.tx.Rollback())
}
