package projector

import (
	"context"
	"time"
)

// Server is what Postgres says of itself.
type Server struct {
	Version  string    `db:"version"`
	ReadOnly bool      `db:"read_only"`
	Clock    time.Time `db:"clock"`
}

// Server asks Postgres about itself.
func (s *Store) Server(ctx context.Context) (server Server, err error) {
	err = s.probe.GetContext(ctx, &server, `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
		current_setting('transaction_read_only')::boolean AS read_only, clock_timestamp() AS clock`)
	return server, err
}
