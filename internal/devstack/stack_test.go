package devstack_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

const awkwardName = `it's "my" $data 秒杀`

func logURL(stack *devstack.Stack) string { return cmp.Or(stack.NATSURL, stack.LogRedisURL) }

func TestStackKeepsItsDataAndPorts(t *testing.T) {
	t.Parallel()
	for _, broker := range []string{devstack.BrokerJetStream, devstack.BrokerRedis} {
		t.Run(broker, func(t *testing.T) {
			dir := filepath.Join(reachableDir(t), awkwardName)
			pinPorts(t, dir)
			first := up(t, dir, broker)
			if (first.NATSURL != "") != (broker == devstack.BrokerJetStream) || (first.LogRedisURL != "") != (broker == devstack.BrokerRedis) {
				t.Fatalf("NATS is at %q and the log's Redis at %q", first.NATSURL, first.LogRedisURL)
			}
			if !strings.HasSuffix(first.RedisKind, "-server") || first.PostgresNote != "" {
				t.Errorf("the gate is %q and the note on Postgres %q", first.RedisKind, first.PostgresNote)
			}
			remember(t, logURL(first))
			remember(t, first.PostgresURL)
			if remembers(t, first.RedisURL) {
				t.Error("the gate and the log are one server")
			}
			must(t, first.Close())

			second := up(t, dir, broker)
			if !remembers(t, logURL(second)) || !remembers(t, second.PostgresURL) {
				t.Error("data was lost in the restart")
			}
			urls := func(s *devstack.Stack) [3]string { return [3]string{logURL(s), s.RedisURL, s.PostgresURL} }
			if urls(first) != urls(second) {
				t.Errorf("the addresses went from %v to %v", urls(first), urls(second))
			}
		})
	}
}

// pinPorts makes a data folder remember ports that are reserved for this test.
func pinPorts(t *testing.T, dir string) (natsPort int) {
	t.Helper()
	natsPort = testkit.FreePort(t)
	state := fmt.Sprintf(`{"ports": {"nats": %d, "log-redis": %d, "redis": %d, "postgres": %d}}`,
		natsPort, testkit.FreePort(t), testkit.FreePort(t), testkit.FreePort(t))
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "stack.json"), []byte(state), 0o600))
	return natsPort
}

func TestStackMovesOffATakenPortAndRemembersTheNewOne(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	taken := fmt.Sprintf("127.0.0.1:%d", pinPorts(t, dir))
	listener, err := net.Listen("tcp", taken)
	must(t, err)
	defer listener.Close()

	address, err := url.Parse(up(t, dir, "").NATSURL)
	must(t, err)
	state, err := os.ReadFile(filepath.Join(dir, "stack.json"))
	must(t, err)
	if address.Host == taken || !strings.Contains(string(state), `"nats": `+address.Port()) {
		t.Errorf("with %s taken, NATS is at %s and the folder remembers %s", taken, address, state)
	}
}

func TestStacksStartSideBySide(t *testing.T) {
	t.Parallel()
	urls := make([]string, 3)
	var starts errgroup.Group
	for i := range urls {
		dir := t.TempDir()
		starts.Go(func() error {
			stack, err := devstack.Up(t.Context(), devstack.Options{Dir: dir})
			if err == nil {
				t.Cleanup(func() { must(t, stack.Close()) })
				urls[i] = stack.NATSURL
			}
			return err
		})
	}
	must(t, starts.Wait())
	remember(t, urls[0])
	if remembers(t, urls[1]) || remembers(t, urls[2]) {
		t.Errorf("the stacks at %v share a log", urls)
	}
}

func TestFolderTakesOneStackAndOneBroker(t *testing.T) {
	t.Parallel()
	for broker, other := range map[string]string{"jetstream": "redis", "redis": "jetstream"} {
		dir := t.TempDir()
		alias := filepath.Join(t.TempDir(), "alias")
		must(t, os.Symlink(dir, alias))
		stack := up(t, dir, broker)

		wantError(t, upError(t, alias, broker), "another `voucherd dev`", "--data")
		remember(t, stack.PostgresURL) // the refused start left the servers alone
		must(t, stack.Close())
		wantError(t, upError(t, dir, other), "was made with --broker "+broker)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	t.Parallel()
	wantError(t, upError(t, t.TempDir(), "kafka"), `unknown broker "kafka"`)
	wantError(t, upError(t, "", ""), "no data folder")

	dir := t.TempDir()
	state := filepath.Join(dir, "stack.json")
	must(t, os.WriteFile(state, []byte("{"), 0o600))
	wantError(t, upError(t, state, ""), "not a directory")
	wantError(t, upError(t, dir, ""), "stack.json is damaged")
}

func TestCancelledStartLeavesAUsableFolder(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		stack, err := devstack.Up(ctx, devstack.Options{Dir: dir})
		if err == nil {
			err = stack.Close() // initdb was quicker than this test
		}
		result <- err
	}()
	testkit.Eventually(t, "initdb to begin", func() bool {
		begun, _ := fs.Glob(os.DirFS(dir), "postgres/*/*")
		return len(begun) > 0
	})
	cancel()
	if err := <-result; err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	remember(t, up(t, dir, "").PostgresURL)
}

func TestWithoutRedisServer(t *testing.T) {
	t.Setenv("PATH", installedPostgresOnly(t))
	dir := t.TempDir()

	err := upError(t, dir, devstack.BrokerRedis)
	wantError(t, err, "--broker redis", "redis-server is not installed; install it with")

	stack := up(t, dir, devstack.BrokerJetStream)
	remember(t, stack.RedisURL)
	if !strings.Contains(stack.RedisKind, "miniredis") || !remembers(t, stack.RedisURL) {
		t.Errorf("the gate is %q, want a working miniredis", stack.RedisKind)
	}
}

// installedPostgresOnly is a PATH with nothing on it but a link to postgres.
func installedPostgresOnly(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Symlink(filepath.Join(installedPostgres(t).BinDir(), "postgres"), filepath.Join(dir, "postgres")))
	return dir
}

func TestPostgresWantsItsPassword(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	stack := up(t, dir, "")
	if stack.PSQL != "" {
		output, err := exec.CommandContext(t.Context(), stack.PSQL, "-XAtc", "SELECT 6*7", stack.PostgresURL).CombinedOutput()
		if err != nil || string(output) != "42\n" {
			t.Errorf("psql printed %q: %v", output, err)
		}
	}
	must(t, stack.Close())

	must(t, os.Remove(filepath.Join(dir, "stack.json")))
	wantError(t, upError(t, dir, ""), "password authentication failed", "safe to delete")
}

func TestDataOfAnotherPostgresVersionIsKeptAside(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	versionFile := filepath.Join(dir, "postgres", "9", "data", "PG_VERSION")
	must(t, os.MkdirAll(filepath.Dir(versionFile), 0o700))
	must(t, os.WriteFile(versionFile, []byte("9\n"), 0o600))

	stack := up(t, dir, "")
	remember(t, stack.PostgresURL)
	if _, err := os.Stat(versionFile); err != nil || !strings.Contains(stack.PostgresNote, "version 9") {
		t.Errorf("the note is %q; the old data: %v", stack.PostgresNote, err)
	}
}
