// Package rig runs the built voucherd on real servers, for the end-to-end tests. A package that
// uses it needs testkit.Main in its TestMain.
package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

// The brokers, and the secrets that every instance is started with.
const (
	JetStream    = "jetstream"
	RedisStreams = "redis"

	AdminKey    = "the-admin-key-of-the-tests"
	ServiceKey  = "the-service-key-of-the-tests"
	JWTSecret   = "the-jwt-secret-of-the-tests-0123456789"
	StaffSecret = "the-staff-secret-of-the-tests-0123456789"
)

// commandTimeout ends a command that hangs. An instance lives as long as its test.
const commandTimeout = 5 * time.Minute

// Deployment is one test's stores. A test may change the URLs, to a proxy or a cluster, before it
// starts anything.
type Deployment struct {
	T      testing.TB
	Broker string
	// Gate and Log are nil if the test has brought servers of its own.
	Gate, Log                     *devstack.Server
	RedisURL, LogURL, PostgresURL string
	// Dir is the working directory of every command.
	Dir string

	// binary is empty for the voucherd of this source tree.
	binary string
}

// New starts a gate and a log, and takes a fresh database on the shared Postgres.
func New(t testing.TB, broker string) *Deployment {
	t.Helper()
	d := &Deployment{T: t, Broker: broker, Gate: testkit.Redis(t), PostgresURL: testkit.Database(t), Dir: t.TempDir()}
	if broker == RedisStreams {
		d.Log = testkit.LogRedis(t)
	} else {
		d.Log = testkit.NATSProcess(t)
	}
	d.RedisURL, d.LogURL = d.Gate.URL(), d.Log.URL()
	return d
}

// EachBroker runs a test in parallel on both brokers.
func EachBroker(t *testing.T, test func(*testing.T, *Deployment)) {
	t.Parallel()
	for _, broker := range []string{JetStream, RedisStreams} {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, broker))
		})
	}
}

// AnyBroker makes a test parallel, and returns a deployment for one to which the broker makes no difference.
func AnyBroker(t *testing.T) *Deployment {
	t.Helper()
	t.Parallel()
	return New(t, JetStream)
}

// OtherBroker names the broker that the deployment does not use.
func (d *Deployment) OtherBroker() string {
	if d.Broker == JetStream {
		return RedisStreams
	}
	return JetStream
}

// WithBinary returns a deployment on the same stores that serves and runs commands with another
// voucherd, such as testkit.ReleaseBinary.
func (d *Deployment) WithBinary(path string) *Deployment {
	other := *d
	other.binary = path
	return &other
}

// Flags name the stores.
func (d *Deployment) Flags() []string {
	return append(d.LogFlags(), "--redis", d.RedisURL, "--postgres", d.PostgresURL)
}

// LogFlags name the log alone.
func (d *Deployment) LogFlags() []string {
	logFlag := "--nats"
	if d.Broker == RedisStreams {
		logFlag = "--log-redis"
	}
	return []string{"--broker", d.Broker, logFlag, d.LogURL}
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

func (r Result) String() string { return r.Stdout + r.Stderr }

// Run runs a voucherd command on the deployment's stores, to its end.
func (d *Deployment) Run(args ...string) Result {
	d.T.Helper()
	return runToEnd(d.T, d.command(slices.Concat(args, d.Flags())))
}

// MustRun is Run for a command that has to end with the given status.
func (d *Deployment) MustRun(exit int, args ...string) Result {
	d.T.Helper()
	result := d.Run(args...)
	if result.Exit != exit {
		d.T.Fatalf("voucherd %s: exit %d, want %d\n%s", strings.Join(args, " "), result.Exit, exit, result)
	}
	return result
}

// Run runs voucherd with exactly these arguments.
func Run(t testing.TB, dir string, args ...string) Result {
	t.Helper()
	return runToEnd(t, Command(t, dir, args...))
}

func runToEnd(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	checkOutput(t, stderr.String())
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: command.ProcessState.ExitCode()}
}

// Command prepares voucherd, free of the developer's own VOUCHERD_ variables. It ends with the test.
func Command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	return newCommand(t, testkit.Binary(t), dir, args)
}

func (d *Deployment) command(args []string) *exec.Cmd {
	d.T.Helper()
	if d.binary == "" {
		return Command(d.T, d.Dir, args...)
	}
	return newCommand(d.T, d.binary, d.Dir, args)
}

func newCommand(t testing.TB, binary, dir string, args []string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	if len(args) == 0 || args[0] != "serve" {
		timer := time.AfterFunc(commandTimeout, cancel)
		t.Cleanup(func() { timer.Stop() })
	}
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = cmp.Or(dir, t.TempDir())
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VOUCHERD_") })
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0")
	dieWithParent(command)
	return command
}

func checkOutput(t testing.TB, stderr string) {
	t.Helper()
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
		if at := strings.Index(stderr, sign); at >= 0 {
			t.Errorf("voucherd printed:\n%.8000s", stderr[at:])
		}
	}
}

// Mentions ends the test unless the text has every part.
func Mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
