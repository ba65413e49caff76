package pgconn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func open(t *testing.T, address string) *sql.DB {
	connector, err := NewConnector(address)
	rig.Check(t, err)
	db := sql.OpenDB(connector)
	t.Cleanup(func() {
		_ = db.Close()
		connector.CloseSockets()
	})
	return db
}

func openProxied(t *testing.T) (*sql.DB, *testkit.Proxy) {
	address, err := url.Parse(testkit.Database(t))
	rig.Check(t, err)
	proxy := testkit.NewProxy(t, address.Host)
	address.Host = proxy.Addr()
	return open(t, address.String()), proxy
}

func TestParametersAreReadAsWithTheDriversDefaults(t *testing.T) {
	t.Parallel()
	address := testkit.Database(t)
	plain, err := sql.Open("postgres", address)
	rig.Check(t, err)
	defer plain.Close()
	ours := open(t, address)
	moment := time.Date(2026, 12, 25, 10, 0, 0, 123456000, time.FixedZone("", 8*3600))
	texts := []string{"", "NULL", `a"b,{c}\N`, "o'neil 券"}
	for sqlType, values := range map[string][]any{
		"text":          {"", texts[2], texts[3], nil, []byte(texts[3])},
		"bytea":         {[]byte{0, 255, '\\'}, []byte{}, []byte(nil)},
		"bigint":        {int64(1<<63 - 1), -1},
		"boolean":       {true},
		"float8":        {0.25},
		"jsonb":         {`{"a": 1}`},
		"timestamptz":   {moment, "2026-12-25T02:00:00.000001Z"},
		"text[]":        {pq.StringArray(texts), pq.StringArray{}, pq.StringArray(nil), pq.Array([]sql.NullString{{}, {Valid: true}})},
		"bigint[]":      {pq.Array([]int64{1<<63 - 1, 0})},
		"timestamptz[]": {pq.Array([]time.Time{moment})},
	} {
		for _, value := range values {
			var got, want string
			rig.Check(t, ours.QueryRow("SELECT quote_nullable($1::"+sqlType+")", value).Scan(&got))
			rig.Check(t, plain.QueryRow("SELECT quote_nullable($1::"+sqlType+")", value).Scan(&want))
			if got != want {
				t.Errorf("%#v as %s is read as %s, and by default as %s", value, sqlType, got, want)
			}
		}
	}
}

func TestEveryKindOfCallEndsOnASilentConnection(t *testing.T) {
	t.Parallel()
	inTransaction := func(work func(context.Context, *sql.Tx) error) func(context.Context, *sql.DB, func()) error {
		return func(ctx context.Context, db *sql.DB, silence func()) error {
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			defer tx.Rollback() //nolint:errcheck // The connection is gone by then.
			silence()
			return work(ctx, tx)
		}
	}
	for name, call := range map[string]func(ctx context.Context, db *sql.DB, silence func()) error{
		"ping": func(ctx context.Context, db *sql.DB, silence func()) error {
			silence()
			return db.PingContext(ctx)
		},
		"begin": func(ctx context.Context, db *sql.DB, silence func()) error {
			silence()
			_, err := db.BeginTx(ctx, nil)
			return err
		},
		"rows": func(ctx context.Context, db *sql.DB, silence func()) error {
			rows, err := db.QueryContext(ctx, "SELECT generate_series(1, $1)", 10_000_000)
			if err != nil {
				return err
			}
			defer rows.Close()
			silence()
			for rows.Next() {
			}
			return rows.Err()
		},
		"statement": inTransaction(func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "SELECT")
			return err
		}),
		"commit":   inTransaction(func(_ context.Context, tx *sql.Tx) error { return tx.Commit() }),
		"rollback": inTransaction(func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, proxy := openProxied(t)
			rig.Check(t, db.Ping())
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := call(ctx, db, func() {
				proxy.Silence()
				time.AfterFunc(100*time.Millisecond, cancel)
			})
			if !errors.Is(err, context.Canceled) && !errors.Is(err, sql.ErrTxDone) {
				t.Fatalf("got %v", err)
			}
			testkit.Eventually(t, "the connection to be closed", func() bool { return db.Stats().OpenConnections == 0 })
			rig.Check(t, db.Ping())
		})
	}
}

func TestOneSilentConnectionRetiresTheOthers(t *testing.T) {
	t.Parallel()
	db, proxy := openProxied(t)
	db.SetMaxIdleConns(8)
	var idle []*sql.Conn
	for range 8 {
		connection, err := db.Conn(t.Context())
		rig.Check(t, err)
		idle = append(idle, connection)
	}
	for _, connection := range idle {
		rig.Check(t, connection.Close())
	}
	proxy.Silence()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := db.PingContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	rig.Check(t, db.Ping())
}

func TestOnlyLongWorkMayOutlastTheCallTimeout(t *testing.T) {
	t.Parallel()
	db := open(t, testkit.Database(t))
	long := make(chan error)
	go func() {
		_, err := db.ExecContext(LongWork(t.Context()), "SELECT pg_sleep($1)", (CallTimeout + 2*cancelGrace).Seconds())
		long <- err
	}()
	if _, err := db.Exec("SELECT pg_sleep(3600)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an ordinary statement gave %v", err)
	}
	rig.Check(t, <-long)
	testkit.Eventually(t, "the server to stop the statement", func() bool {
		var running bool
		rig.Check(t, db.QueryRow(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')`).Scan(&running))
		return !running
	})
}

func TestHostsAreReadAsPsqlReadsThem(t *testing.T) {
	t.Parallel()
	for address, want := range map[string][]string{
		"postgres://ann:p%40ss,word@one:1/db":                {"one 1"},
		"postgres://ann:p%40ss,word@one:1,two,[::1]:3/db":    {"one 1", "two 5432", "::1 3"},
		"postgresql://ann:p%40ss,word@one,two/db?port=7":     {"one 7", "two 7"},
		"postgres://ann:p%40ss,word@%2Fvar%2Frun:2/db":       {"/var/run 2"},
		"host=one,two user=ann password=p@ss,word dbname=db": {"one 5432", "two 5432"},
	} {
		connector, err := NewConnector(address)
		rig.Check(t, err)
		var got []string
		for _, host := range connector.hosts {
			got = append(got, fmt.Sprint(host.Host, " ", host.Port))
			if host.User != "ann" || host.Password != "p@ss,word" || host.Database != "db" {
				t.Errorf("%s: got %+v", address, host)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestAMalformedAddressIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"postgres://ann:777777/x@host/db", "postgres://ann:777777%zz@one,two/db", "postgres://ann:777777x,y/z@host/db", "password=a 777777",
	} {
		if _, err := NewConnector(address); err == nil || strings.Contains(err.Error(), "777777") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

// The driver reads the socket in a goroutine of its own during a COPY, so this needs the race detector.
func TestATransactionCanBeRolledBackInTheMiddleOfACopy(t *testing.T) {
	t.Parallel()
	db := open(t, testkit.Database(t))
	_, err := db.Exec(`CREATE TABLE copied (n int)`)
	rig.Check(t, err)
	for range 10 {
		tx, err := db.BeginTx(t.Context(), nil)
		rig.Check(t, err)
		copying, err := tx.PrepareContext(t.Context(), `COPY copied FROM STDIN`) //nolint:sqlclosecheck // The rollback closes it.
		rig.Check(t, err)
		_, err = copying.Exec(1)
		rig.Check(t, err)
		rig.Check(t, tx.Rollback())
	}
	var count int
	rig.Check(t, db.QueryRow(`SELECT count(*) FROM copied`).Scan(&count))
	if count != 0 {
		t.Fatalf("%d rows have outlasted the rollbacks", count)
	}
}
