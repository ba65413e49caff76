package projector

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"time"
)

// Restrict makes each new connection call admit first, and fail with its error. That keeps the Store from
// using a database that turns out to belong to another deployment. Call disconnect to have the open
// connections closed before their next use.
func (s *Store) Restrict(admit func(context.Context) error) (disconnect func()) {
	s.admission.admit.Store(&admit)
	return func() { s.admission.limitLifetime(time.Nanosecond) }
}

// admission holds the function that Restrict has set. Until then, every connection is allowed.
type admission struct {
	admit atomic.Pointer[func(context.Context) error]
	pools []*sql.DB
}

func (a *admission) openPool(connector driver.Connector) *sql.DB {
	pool := sql.OpenDB(admittedConnector{Connector: connector, admission: a})
	a.pools = append(a.pools, pool)
	return pool
}

// limitLifetime takes zero for no limit.
func (a *admission) limitLifetime(lifetime time.Duration) {
	for _, pool := range a.pools {
		pool.SetConnMaxLifetime(lifetime)
	}
}

type admittedConnector struct {
	driver.Connector
	admission *admission
}

func (c admittedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if admit := c.admission.admit.Load(); admit != nil {
		if err := (*admit)(ctx); err != nil {
			return nil, err
		}
		c.admission.limitLifetime(0)
	}
	return c.Connector.Connect(ctx)
}
