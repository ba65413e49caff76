package pgconn

import (
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestAURLWithAnotherSchemeIsNamedAndConnectsNowhere(t *testing.T) {
	t.Setenv("PGHOST", t.TempDir()) // Where the driver turns when it finds no host.
	for _, address := range []string{
		"postgresql+psycopg2://ann:777777@host/db?sslmode=require",
		"postgress://ann:777777@host/db?sslmode=require",
		"jdbc:postgresql://host/db?password=777777",
	} {
		connector, err := NewConnector(address)
		rig.Check(t, err)
		_, err = connector.Connect(t.Context())
		if err == nil || !strings.Contains(err.Error(), "postgres://") || strings.Contains(err.Error(), "777777") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
