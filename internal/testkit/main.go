// Package testkit gives tests real, private servers and the means to disturb
// them. What a helper starts is stopped when its test ends, and a missing server
// fails the test with the command that installs it: nothing is skipped.
//
// A package that uses Postgres, Database, PgBouncer or Binary calls Main from its TestMain.
package testkit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

// shared is what outlives single tests.
var shared struct {
	sync.Mutex
	underMain bool
	cleanups  []func() error
}

// redisDials are go-redis's own attempts to reach a dead server, which outlive a client's Close.
var redisDials = []goleak.Option{
	goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"),
	goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).dialConn"),
}

// Main runs the tests, stops the shared servers, removes temporary files,
// checks that no goroutine leaked, and exits.
func Main(m *testing.M, opts ...goleak.Option) {
	shared.underMain = true
	if err := confineTempFiles(); err != nil {
		fmt.Fprintln(os.Stderr, "testkit:", err)
		os.Exit(1)
	}
	code := m.Run()
	err := runCleanups()
	if code == 0 && err == nil {
		err = goleak.Find(slices.Concat(opts, redisDials)...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testkit:", err)
		code = 1
	}
	os.Exit(code)
}

// confineTempFiles points TMPDIR at a folder that goes away with the tests, so
// that what child processes leave there goes too.
func confineTempFiles() error {
	dir, err := os.MkdirTemp("", "voucherd-test-")
	if err != nil {
		return err
	}
	removeAtExit(dir)
	// Under root, Postgres runs as another user, who has to pass through.
	return errors.Join(os.Chmod(dir, 0o711), os.Setenv("TMPDIR", dir))
}

func atExit(cleanup func() error) {
	shared.Lock()
	defer shared.Unlock()
	shared.cleanups = append(shared.cleanups, cleanup)
}

func removeAtExit(dir string) {
	atExit(func() error { return os.RemoveAll(dir) })
}

func runCleanups() error {
	shared.Lock()
	defer shared.Unlock()
	var errs []error
	for _, cleanup := range slices.Backward(shared.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

func requireMain(t testing.TB) {
	t.Helper()
	if !shared.underMain {
		t.Fatal("this package needs `func TestMain(m *testing.M) { testkit.Main(m) }` to clean up what its tests share")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
