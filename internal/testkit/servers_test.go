package testkit_test

import (
	"database/sql"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDatabase(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestDatabasesAreApart(t *testing.T) {
	t.Parallel()
	for _, url := range []string{testkit.Database(t), testkit.Database(t), testkit.Postgres(t).URL()} {
		if _, err := openDatabase(t, url).ExecContext(t.Context(), "CREATE TABLE only_once (n int)"); err != nil {
			t.Errorf("the database is not fresh: %v", err)
		}
	}
}

func TestMiniredisFollowsTheClock(t *testing.T) {
	t.Parallel()
	options, err := redis.ParseURL(testkit.Miniredis(t))
	must(t, err)
	client := redis.NewClient(options)
	defer client.Close()

	before := time.Now().Truncate(time.Microsecond)
	now, err := client.Time(t.Context()).Result()
	must(t, err)
	if now.Before(before) || now.After(time.Now()) {
		t.Errorf("TIME is %s, asked at %s", now, before)
	}
	must(t, client.Set(t.Context(), "key", "value", 20*time.Millisecond).Err())
	testkit.Eventually(t, "the key to expire", func() bool {
		count, err := client.Exists(t.Context(), "key").Result()
		return err == nil && count == 0
	})
}

func TestServersEndWithTheirTest(t *testing.T) {
	t.Parallel()
	var pids []int
	t.Run("owner", func(t *testing.T) {
		frozen := testkit.Redis(t)
		must(t, frozen.Freeze())
		pids = []int{frozen.PID(), testkit.LogRedis(t).PID(), testkit.NATSProcess(t).PID(), testkit.Postgres(t).PID()}
	})
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d outlived its test", pid)
		}
	}
}

func TestFreePortsAreDistinctAndUsable(t *testing.T) {
	t.Parallel()
	// So many random picks would collide for certain without the reservation.
	seen := map[int]bool{}
	for range 500 {
		port := testkit.FreePort(t)
		if seen[port] {
			t.Fatalf("port %d was handed out twice", port)
		}
		seen[port] = true
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		must(t, err)
		must(t, listener.Close())
	}
}
