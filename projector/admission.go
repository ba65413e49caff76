package projector

import (
	"context"
	"database/sql/driver"
	"sync/atomic"
)

// Restrict makes each new connection wait for admit, and fail with its error. That keeps every use of
// the Store from a database that turns out to be another deployment's. The function that it returns
// ends the connections that are open.
func (s *Store) Restrict(admit func(context.Context) error) (disconnect func()) {
	s.admission.admit.Store(&admit)
	return s.dialer.closeAll
}

// admission lets every connection through until it has a function to ask.
type admission struct {
	admit atomic.Pointer[func(context.Context) error]
}

func (a *admission) guard(connector driver.Connector) driver.Connector {
	return admittedConnector{Connector: connector, admission: a}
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
	}
	return c.Connector.Connect(ctx)
}
