package e2e

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// devRun is one `voucherd dev`, known only by what it has printed.
type devRun struct {
	*rig.Client
	t       *testing.T
	process *exec.Cmd
	ended   chan struct{}
	output  string // the file that has all that it prints
	banner  string
}

func startDev(t *testing.T, data string, env []string, flags ...string) *devRun {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	rig.Check(t, err)
	defer output.Close()
	run := &devRun{t: t, ended: make(chan struct{}), output: output.Name()}
	run.process = rig.Command(t, "", append([]string{"dev", "--data", data, "--listen", "127.0.0.1:0"}, flags...)...)
	run.process.Stdout, run.process.Stderr, run.process.Env = output, output, append(run.process.Env, env...)
	rig.Check(t, run.process.Start())
	go func() {
		defer close(run.ended)
		_ = run.process.Wait() // end reports the status.
	}()
	t.Cleanup(func() { run.end(syscall.SIGINT) })
	testkit.Eventually(t, "the banner", func() bool {
		run.banner = run.printed()
		select {
		case <-run.ended:
			t.Fatalf("dev has ended:\n%s", run.printed())
		default:
		}
		return strings.Contains(run.banner, "reconcile --data")
	})
	run.Client = rig.NewClient(t, run.shown("API"))
	return run
}

func (r *devRun) printed() string {
	r.t.Helper()
	text, err := os.ReadFile(r.output)
	rig.Check(r.t, err)
	return string(text)
}

func (r *devRun) end(signal syscall.Signal) int {
	_ = r.process.Process.Signal(signal) // It may have ended.
	<-r.ended
	return r.process.ProcessState.ExitCode()
}

// shown is the value beside a label of the banner.
func (r *devRun) shown(label string) string {
	r.t.Helper()
	match := regexp.MustCompile(`(?m)^  ` + label + `  +(\S+)`).FindStringSubmatch(r.banner)
	if match == nil {
		r.t.Fatalf("the banner lacks %s:\n%s", label, r.banner)
	}
	return match[1]
}

func (r *devRun) order(userID string) rig.Reply {
	return rig.Retry(func() rig.Reply { return r.orderOnce(userID) })
}

func (r *devRun) orderOnce(userID string) rig.Reply {
	return r.Do(rig.Request{
		Method: http.MethodPost, Path: "/v1/vouchers/demo/orders", Key: r.shown("Service key"),
		Header: map[string]string{"X-User-ID": userID, "Idempotency-Key": "k"},
	})
}

// pasteBanner runs each of the banner's commands until it shows what it is there for.
func (r *devRun) pasteBanner() {
	path := "PATH=" + filepath.Dir(testkit.NATSCLI(r.t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	_, advice, _ := strings.Cut(r.banner, "Look at the demo")
	lines := regexp.MustCompile(`(?m)^  \S.*$`).FindAllString(advice, -1)
	wants := []string{`"remaining":100`, `"user_id":"alice"`, `"user_id":"alice"`, "VoucherOrdered", "alice", "demo"}
	if len(lines) != len(wants) {
		r.t.Fatalf("want %d commands in:\n%s", len(wants), advice)
	}
	for n, line := range lines {
		testkit.Eventually(r.t, line+" to show "+wants[n], func() bool { return strings.Contains(paste(r.t, line, path), wants[n]) })
	}
}

func (r *devRun) interrupt() {
	r.t.Helper()
	rig.Equal(r.t, "the exit status after Ctrl-C", r.end(syscall.SIGINT), 0)
	for _, store := range []string{"Gate", "Postgres"} {
		address, err := url.Parse(r.shown(store))
		rig.Check(r.t, err)
		listener, err := net.Listen("tcp", address.Host)
		if err != nil {
			r.t.Fatalf("%s has been left running: %v", store, err)
		}
		listener.Close()
	}
}

func TestDev(t *testing.T) {
	t.Parallel()
	for _, broker := range []string{rig.JetStream, rig.RedisStreams} {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			data := filepath.Join(t.TempDir(), "Ann's sale")
			first := startDev(t, data, nil, "--broker", broker)
			contains(t, first.banner, "private redis-server")
			first.pasteBanner()
			bob := first.order("bob").Want(t, "201").Get("id")

			second := rig.Run(t, "", "dev", "--data", data, "--listen", "127.0.0.1:0", "--broker", broker)
			rig.Equal(t, "the exit status of a second dev", second.Exit, 1)
			contains(t, second.Stderr, "another `voucherd dev`")
			first.interrupt()

			restarted := startDev(t, data, nil, "--broker", broker)
			rig.Equal(t, "the key after a restart", restarted.shown("Admin key"), first.shown("Admin key"))
			rig.Equal(t, "bob's order after a restart", restarted.order("bob").Get("id"), bob)
			carol := restarted.order("carol").Want(t, "201").Get("id")
			restarted.end(syscall.SIGKILL)

			revived := startDev(t, data, nil, "--broker", broker)
			rig.Equal(t, "carol's order after kill -9", revived.order("carol").Get("id"), carol)
			rig.Equal(t, "remaining", rig.Retry(func() rig.Reply { return revived.Voucher("demo") }).Get("remaining"), "97")
			revived.awaitProjected(carol)
			revived.interrupt()
		})
	}
}

func (r *devRun) awaitProjected(orderID string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the order to reach Postgres", func() bool {
		return r.Do(rig.Request{Path: "/v1/orders/" + orderID, Key: r.shown("Admin key")}).Status == http.StatusOK
	})
}

func TestDevWithoutRedisServer(t *testing.T) {
	t.Parallel()
	programs := t.TempDir()
	if postgres, err := exec.LookPath("postgres"); err == nil {
		rig.Check(t, os.Symlink(postgres, filepath.Join(programs, "postgres")))
	}
	run := startDev(t, t.TempDir(), []string{"PATH=" + programs})
	contains(t, run.banner, "miniredis")
	run.awaitProjected(run.order("alice").Want(t, "201").Get("id"))
	run.interrupt()
}
