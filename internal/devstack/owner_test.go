package devstack_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

// With ownerDirVariable set, the test binary plays the part of `voucherd dev`.
const ownerDirVariable = "DEVSTACK_TEST_OWNER_DIR"

// runOwner prints its stack, waits for Ctrl-C, and drains until its input ends.
func runOwner(dir string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	stack, err := devstack.Up(ctx, devstack.Options{Dir: dir, Broker: os.Args[1]})
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(stack)
		go func() {
			<-ctx.Done()
			fmt.Println("draining")
		}()
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = errors.Join(err, stack.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

type owner struct {
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Scanner
	stack  devstack.Stack
}

func startOwner(t *testing.T, dir, broker string) *owner {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	o := &owner{cmd: exec.Command(self, broker)}
	o.cmd.Env, o.cmd.Stderr = append(os.Environ(), ownerDirVariable+"="+dir), t.Output()
	o.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell does for a job
	o.input, err = o.cmd.StdinPipe()
	must(t, err)
	stdout, err := o.cmd.StdoutPipe()
	must(t, err)
	must(t, o.cmd.Start())
	t.Cleanup(func() {
		o.input.Close()
		_ = o.cmd.Wait()
	})
	o.output = bufio.NewScanner(stdout)
	if !o.output.Scan() {
		t.Fatal("the owner ended before its stack was up")
	}
	must(t, json.Unmarshal(o.output.Bytes(), &o.stack))
	return o
}

func TestCtrlCLetsTheOwnerDrainAndLeavesNoChild(t *testing.T) {
	t.Parallel()
	o := startOwner(t, t.TempDir(), devstack.BrokerJetStream)
	tree := devstack.ProcessTree(t, o.cmd.Process.Pid)

	// A terminal signals the job's whole process group.
	must(t, syscall.Kill(-o.cmd.Process.Pid, syscall.SIGINT))
	if !o.output.Scan() {
		t.Fatal("the owner ended without draining")
	}
	for _, address := range []string{o.stack.NATSURL, o.stack.RedisURL, o.stack.PostgresURL} {
		remember(t, address)
	}

	must(t, o.input.Close())
	must(t, o.cmd.Wait())
	if anyAlive(tree) {
		t.Errorf("one of %v outlived the owner", tree)
	}
}

func TestStackStartsAfterItsOwnerWasKilled(t *testing.T) {
	t.Parallel()
	for _, broker := range []string{devstack.BrokerJetStream, devstack.BrokerRedis} {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			o := startOwner(t, dir, broker)
			remember(t, logURL(&o.stack))
			remember(t, o.stack.PostgresURL)
			tree := devstack.ProcessTree(t, o.cmd.Process.Pid)
			must(t, o.cmd.Process.Kill())
			wantError(t, o.cmd.Wait(), "killed")

			stack := up(t, dir, broker)
			if !remembers(t, logURL(stack)) || !remembers(t, stack.PostgresURL) {
				t.Error("data was lost with the owner")
			}
			testkit.Eventually(t, "the old servers to end", func() bool { return !anyAlive(tree) })
		})
	}
}

func TestChildrenDieWithTheirOwner(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	o := startOwner(t, t.TempDir(), devstack.BrokerRedis)
	tree := devstack.ProcessTree(t, o.cmd.Process.Pid)
	if len(tree) < 4 {
		t.Fatalf("the owner and its three servers are %v", tree)
	}
	must(t, o.cmd.Process.Kill())
	testkit.Eventually(t, "the servers to end", func() bool { return !anyAlive(tree) })
}

// This is what a killed owner leaves where children do not die with their parent.
func TestStackEndsALeftoverAndTakesItsPort(t *testing.T) {
	t.Parallel()
	dir := reachableDir(t)
	pinPorts(t, dir)
	first := up(t, dir, "")
	must(t, first.Close())

	address, err := url.Parse(first.PostgresURL)
	must(t, err)
	port, err := strconv.Atoi(address.Port())
	must(t, err)
	password, _ := address.User.Password()
	postgres := installedPostgres(t)
	config := devstack.Config{Dir: filepath.Join(dir, "postgres", strconv.Itoa(postgres.Major())), Port: port}
	leftover, err := postgres.Start(t.Context(), config, password)
	must(t, err)
	testkit.KillAtEnd(t, leftover)
	remember(t, leftover.URL())
	tree := devstack.ProcessTree(t, leftover.PID())

	second := up(t, dir, "")
	if anyAlive(tree) || second.PostgresURL != first.PostgresURL || !remembers(t, second.PostgresURL) {
		t.Errorf("Postgres went from %s to %s; the leftover lives: %t", first.PostgresURL, second.PostgresURL, anyAlive(tree))
	}
}
