package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// devServer is one of the child processes of `voucherd dev`.
type devServer struct {
	// name is what dev's log calls it.
	name string
	// folder is a pattern for its folder in dev's data.
	folder string
}

var (
	devPostgres = devServer{name: "Postgres", folder: "postgres/*"}
	devGate     = devServer{name: "the gate's Redis", folder: "redis"}
	devLog      = devServer{name: "the log's Redis", folder: "log-redis"}
)

func (s devServer) dir(t *testing.T, data string) string {
	t.Helper()
	dirs, err := fs.Glob(os.DirFS(data), s.folder)
	if err != nil || len(dirs) != 1 {
		t.Fatalf("the folders of %s are %q: %v", s.name, dirs, err)
	}
	return filepath.Join(data, dirs[0])
}

func (s devServer) pid(t *testing.T, data string) (pid int) {
	t.Helper()
	record, err := os.ReadFile(filepath.Join(s.dir(t, data), "server.process"))
	rig.Check(t, err)
	_, err = fmt.Sscanf(string(record), "pid %d", &pid)
	rig.Check(t, err)
	return pid
}

// killAndKeepDown moves the server's folder away, so that every restart fails until allowStart.
func (s devServer) killAndKeepDown(t *testing.T, data string) (allowStart func()) {
	t.Helper()
	pid, dir, away := s.pid(t, data), s.dir(t, data), filepath.Join(data, "away")
	rig.Check(t, os.Rename(dir, away))
	rig.Check(t, syscall.Kill(pid, syscall.SIGKILL))
	return func() { rig.Check(t, os.Rename(away, dir)) }
}

// reachableData is a data folder that Postgres's user can enter. As root, dev would otherwise keep Postgres elsewhere.
func reachableData(t *testing.T) string {
	t.Helper()
	data, err := os.MkdirTemp("", "data-")
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, os.RemoveAll(data)) })
	rig.Check(t, os.Chmod(data, 0o711))
	return data
}

func (r *devRun) awaitLine(text string) {
	r.t.Helper()
	testkit.Eventually(r.t, "dev to log "+text, func() bool { return strings.Contains(r.printed(), text) })
}

func wantEnded(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d has outlived dev: %v", pid, err)
		}
	}
}

func TestDevStartsAKilledServerAgain(t *testing.T) {
	t.Parallel()
	for _, outage := range []struct {
		server      devServer
		broker      string
		sellsAnyway bool
	}{
		{devPostgres, rig.JetStream, true},
		{devGate, rig.JetStream, false},
		{devLog, rig.RedisStreams, false},
	} {
		server := outage.server
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			data := reachableData(t)
			run := startDev(t, data, nil, "--broker", outage.broker)
			alice := run.order("alice").Want(t, "201").Get("id")

			allowStart := server.killAndKeepDown(t, data)
			run.awaitLine(server.name + " has ended (signal: killed); starting it again in 1s")
			if outage.sellsAnyway {
				run.order("bob").Want(t, "201")
			} else {
				run.orderOnce("bob").Want(t, "unavailable")
			}
			run.awaitLine(server.name + " did not start; trying again in 2s")
			allowStart()
			run.awaitLine(server.name + " is running again")

			run.awaitProjected(run.order("bob").Get("id"))
			run.awaitProjected(run.order("carol").Want(t, "201").Get("id"))
			rig.Equal(t, "alice's order", run.order("alice").Get("id"), alice)
			testkit.Eventually(t, "97 units to remain", func() bool { return run.Voucher("demo").Get("remaining") == "97" })

			restarted := server.pid(t, data)
			run.interrupt()
			wantEnded(t, restarted)
		})
	}
}

func TestCtrlCStopsDevWhileItWaitsToRestartAServer(t *testing.T) {
	t.Parallel()
	data := reachableData(t)
	run := startDev(t, data, nil, "--broker", rig.RedisStreams)
	pids := []int{devPostgres.pid(t, data), devGate.pid(t, data), devLog.pid(t, data)}

	devPostgres.killAndKeepDown(t, data)
	run.awaitLine("Postgres did not start")
	run.interrupt()
	wantEnded(t, pids...)
	rig.Equal(t, "lines about a server's end", countLines(run.printed(), "has ended"), 1)
}
