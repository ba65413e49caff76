package devstack_test

import (
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerDirVariable); dir != "" {
		os.Exit(runOwner(dir))
	}
	testkit.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that mentions %q", err, part)
		}
	}
}

func anyAlive(pids []int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool { return !devstack.IsGone(pid) })
}

func installedPostgres(t *testing.T) *devstack.Postgres {
	t.Helper()
	postgres, err := devstack.FindPostgres(t.Context())
	must(t, err)
	return postgres
}

// reachableDir is a temporary folder that Postgres's user can pass through,
// which t.TempDir is not when the tests run as root.
func reachableDir(t *testing.T) string {
	t.Helper()
	dir, err := installedPostgres(t).TempDir(t.Context(), "reachable-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func up(t *testing.T, dir, broker string) *devstack.Stack {
	t.Helper()
	stack, err := devstack.Up(t.Context(), devstack.Options{Dir: dir, Broker: broker})
	must(t, err)
	t.Cleanup(func() { must(t, stack.Close()) })
	return stack
}

func upError(t *testing.T, dir, broker string) error {
	t.Helper()
	stack, err := devstack.Up(t.Context(), devstack.Options{Dir: dir, Broker: broker})
	if err == nil {
		must(t, stack.Close())
		t.Fatal("the stack started")
	}
	return err
}

func redisClient(t *testing.T, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	must(t, err)
	options.ContextTimeoutEnabled = true
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

func redisSetting(t *testing.T, url, name string) string {
	t.Helper()
	settings, err := redisClient(t, url).ConfigGet(t.Context(), name).Result()
	must(t, err)
	return settings[name]
}

func openPostgres(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func jetStream(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(time.Minute))
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

// remember stores a mark in the server at url, whichever kind it is.
func remember(t *testing.T, url string) {
	t.Helper()
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "redis":
		must(t, redisClient(t, url).Set(t.Context(), "mark", "kept", 0).Err())
	case "nats":
		js := jetStream(t, url)
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "mark"})
		must(t, err)
		_, err = js.Publish(t.Context(), "mark", []byte("kept"))
		must(t, err)
	default:
		_, err := openPostgres(t, url).ExecContext(t.Context(), "CREATE TABLE mark AS SELECT 'kept'")
		must(t, err)
	}
}

// remembers tells whether the server at url holds the mark.
func remembers(t *testing.T, url string) bool {
	t.Helper()
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "redis":
		count, err := redisClient(t, url).Exists(t.Context(), "mark").Result()
		must(t, err)
		return count == 1
	case "nats":
		stream, err := jetStream(t, url).Stream(t.Context(), "mark")
		return err == nil && stream.CachedInfo().State.Msgs == 1
	default:
		var found bool
		must(t, openPostgres(t, url).QueryRowContext(t.Context(), "SELECT to_regclass('mark') IS NOT NULL").Scan(&found))
		return found
	}
}
