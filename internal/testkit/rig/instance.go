package rig

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"voucherd/internal/testkit"
)

// Instance is one `voucherd serve`, and a client of it.
type Instance struct {
	*Client
	// Env is added to the environment at the next Start.
	Env []string

	deployment *Deployment
	args       []string
	logPath    string
	process    *exec.Cmd
	ended      chan struct{}
}

// Serve starts an instance and waits until it is ready. Later flags override the rig's.
func (d *Deployment) Serve(flags ...string) *Instance {
	d.T.Helper()
	i := d.Prepare(flags...)
	i.Start()
	i.AwaitReady()
	return i
}

// Prepare is Serve without the start.
func (d *Deployment) Prepare(flags ...string) *Instance {
	d.T.Helper()
	address := testkit.FreeAddress(d.T)
	i := &Instance{Client: NewClient(d.T, "http://"+address), deployment: d, logPath: filepath.Join(d.T.TempDir(), "voucherd.log")}
	i.args = slices.Concat([]string{"serve", "--listen", address, "--admin-key", AdminKey, "--service-key", ServiceKey, "--jwt-secret", JWTSecret}, d.Flags(), flags)
	d.T.Cleanup(func() {
		i.Kill()
		logs := i.Logs()
		checkOutput(d.T, logs)
		if d.T.Failed() {
			d.T.Logf("the log of the instance on %s ends:\n%s", address, logs[max(0, len(logs)-6000):])
		}
	})
	return i
}

// Start starts the process, again after a Kill or Stop, and does not wait for it.
func (i *Instance) Start() {
	t := i.deployment.T
	t.Helper()
	logs, err := os.OpenFile(i.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Check(t, err)
	defer logs.Close()
	process, ended := i.deployment.command(i.args), make(chan struct{})
	process.Stdout, process.Stderr = logs, logs
	// The last release would refuse the staff secret as a flag.
	process.Env = slices.Concat(process.Env, []string{"VOUCHERD_STAFF_SECRET=" + StaffSecret}, i.Env)
	Check(t, process.Start())
	i.process, i.ended = process, ended
	go func() {
		defer close(ended)
		_ = process.Wait() // Wait reports the status.
	}()
}

// AwaitReady waits for /readyz.
func (i *Instance) AwaitReady() {
	t := i.deployment.T
	t.Helper()
	testkit.Eventually(t, "the instance to be ready", func() bool {
		if !i.Running() {
			t.Fatalf("voucherd has ended:\n%s", i.Logs())
		}
		return i.Do(Request{Path: "/readyz"}).Status == http.StatusOK
	})
}

// Running says whether the process has been started and has not ended.
func (i *Instance) Running() bool {
	select {
	case <-i.ended:
		return false
	default:
		return i.process != nil
	}
}

// PID is the id of the latest process.
func (i *Instance) PID() int { return i.process.Process.Pid }

// Signal sends a signal if the process is running.
func (i *Instance) Signal(signal syscall.Signal) {
	if i.Running() {
		_ = i.process.Process.Signal(signal) // It may have ended just now.
	}
}

// Wait returns the exit status once the process has ended.
func (i *Instance) Wait() int {
	<-i.ended
	return i.process.ProcessState.ExitCode()
}

// Kill is kill -9.
func (i *Instance) Kill() {
	if i.process != nil {
		i.Signal(syscall.SIGKILL)
		i.Wait()
	}
}

// Stop sends SIGTERM and returns the exit status.
func (i *Instance) Stop() int {
	i.Signal(syscall.SIGTERM)
	return i.Wait()
}

// Logs is all that the instance has printed, over all its starts.
func (i *Instance) Logs() string {
	logs, _ := os.ReadFile(i.logPath) // There are none before the first start.
	return string(logs)
}

// AwaitLogs waits until the instance has printed every part.
func (i *Instance) AwaitLogs(t testing.TB, parts ...string) {
	t.Helper()
	for _, part := range parts {
		testkit.Eventually(t, "the instance to log "+part, func() bool { return strings.Contains(i.Logs(), part) })
	}
}
