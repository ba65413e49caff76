package testkit

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/lib/pq" // the driver that creates and drops databases

	"voucherd/internal/devstack"
)

// A killed process loses nothing that it had handed to the kernel, so tests
// gain nothing from fsync.
var postgresSettings = []string{"fsync=off", "shared_buffers=32MB", "max_connections=300"}

var (
	postgresTemplate = sync.OnceValues(newClusterTemplate)
	sharedPostgres   = sync.OnceValues(startSharedPostgres)
	databaseCount    atomic.Int64
)

// Postgres starts a private server, with any further "name=value" settings.
// A test that does not disturb the server is quicker with Database.
func Postgres(t testing.TB, settings ...string) *devstack.Server {
	t.Helper()
	template, dir := templateAndDir(t, "postgres-")
	server, err := template.start(t.Context(), devstack.Config{Dir: dir, Port: FreePort(t), Settings: settings})
	check(t, err)
	return KillAtEnd(t, server)
}

// Database returns the URL of a new, empty database on a server that all tests
// of this binary share.
func Database(t testing.TB) string {
	t.Helper()
	requireMain(t)
	server, err := sharedPostgres()
	check(t, err)

	name := fmt.Sprintf("test_%d", databaseCount.Add(1))
	check(t, execute(server.URL(), "CREATE DATABASE "+name))
	t.Cleanup(func() { check(t, execute(server.URL(), "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")) })

	address, err := url.Parse(server.URL())
	check(t, err)
	address.Path = "/" + name
	return address.String()
}

// PgBouncer starts one in transaction mode in front of a database, with a pool of so many server
// connections, and returns the database's URL through it.
func PgBouncer(t testing.TB, databaseURL string, poolSize int) string {
	t.Helper()
	template, dir := templateAndDir(t, "pgbouncer-")
	config := devstack.Config{Dir: dir, Port: FreePort(t), Settings: []string{fmt.Sprint("default_pool_size = ", poolSize)}}
	server, err := template.postgres.StartPgBouncer(t.Context(), config, databaseURL)
	check(t, err)
	return KillAtEnd(t, server).URL()
}

// templateAndDir returns the template, and a folder for this test that Postgres's user can reach.
func templateAndDir(t testing.TB, prefix string) (*clusterTemplate, string) {
	t.Helper()
	requireMain(t)
	template, err := postgresTemplate()
	check(t, err)
	dir, err := template.postgres.TempDir(t.Context(), prefix)
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return template, dir
}

// clusterTemplate is a cluster that never runs. Servers start from copies of it.
type clusterTemplate struct {
	postgres *devstack.Postgres
	dir      string
	password string
}

func newClusterTemplate() (*clusterTemplate, error) {
	ctx := context.Background()
	postgres, err := devstack.FindPostgres(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := postgres.TempDir(ctx, "postgres-template-")
	if err != nil {
		return nil, err
	}
	removeAtExit(dir)
	template := &clusterTemplate{postgres: postgres, dir: dir, password: rand.Text()}
	return template, postgres.Init(ctx, dir, template.password)
}

func (c *clusterTemplate) start(ctx context.Context, config devstack.Config) (*devstack.Server, error) {
	if err := c.postgres.Clone(c.dir, config.Dir); err != nil {
		return nil, err
	}
	config.Settings = slices.Concat(postgresSettings, config.Settings)
	return c.postgres.Start(ctx, config, c.password)
}

func startSharedPostgres() (*devstack.Server, error) {
	ctx := context.Background()
	template, err := postgresTemplate()
	if err != nil {
		return nil, err
	}
	dir, err := template.postgres.TempDir(ctx, "postgres-shared-")
	if err != nil {
		return nil, err
	}
	removeAtExit(dir)
	port, reservation, err := reservePort()
	if err != nil {
		return nil, err
	}
	atExit(reservation.Close)
	server, err := template.start(ctx, devstack.Config{Dir: dir, Port: port})
	if err != nil {
		return nil, err
	}
	atExit(server.Kill)
	return server, nil
}

func execute(address, statement string) error {
	db, err := sql.Open("postgres", address)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := db.ExecContext(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
