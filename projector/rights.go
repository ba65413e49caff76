package projector

import (
	"context"
	_ "embed"
)

//go:embed rights.sql
var selectMissingRights string

// MissingRight is something that the user of the connection may not do.
type MissingRight struct {
	// Right is a phrase such as "USAGE on the schema voucherd".
	Right string `db:"missing"`
	// Grant is the statement by which a superuser gives it.
	Grant string `db:"statement"`
	// OnlyForReplay says that the projector and all reads work without it.
	OnlyForReplay bool `db:"only_for_replay"`
}

// MissingRights asks Postgres for each right that the projector, a migration that is due, and a
// replay need. It changes nothing and locks no rows, so it is safe during a sale.
func (s *Store) MissingRights(ctx context.Context) (missing []MissingRight, err error) {
	// If the version cannot be read, the right to read it is among those returned.
	have, want, err := s.SchemaVersion(ctx)
	migrationIsDue := err == nil && have < want
	err = s.db.SelectContext(ctx, &missing, selectMissingRights, migrationIsDue)
	return missing, err
}
