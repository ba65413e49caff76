package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	probeTimeout = 5 * time.Second
	pollInterval = 10 * time.Millisecond

	logFileName = "server.log"
)

// errLoginRefused marks a probe's failure that waiting will not mend.
var errLoginRefused = errors.New("it turned the connection away")

// Server is a server in a child process. It keeps its port and folder across
// restarts, and its methods may be called from any goroutine.
type Server struct {
	name    string
	url     string
	port    int
	dir     string
	program string
	args    []string
	env     []string
	account *syscall.Credential // nil runs it as the current user

	stopSignal   syscall.Signal // asks for a clean shutdown
	orphanSignal syscall.Signal // ends it at once when the parent has died
	probe        func(context.Context) error
	beforeStart  func() error // optional; no earlier process is alive by then
	afterKill    func()       // optional

	mu    sync.Mutex
	child *child // the latest, alive or not
}

// URL is what a client of this server connects to, credentials included.
func (s *Server) URL() string { return s.url }

// Addr is the server's host:port.
func (s *Server) Addr() string { return loopbackAddr(s.port) }

// Dir is the folder with the server's data and its server.log.
func (s *Server) Dir() string { return s.dir }

// PID is the id of the server's main process, or 0 while it is down.
func (s *Server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running() {
		return 0
	}
	return s.child.pid()
}

// Start runs a server that is down and returns once it answers.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running() {
		return fmt.Errorf("%s is already running", s.name)
	}
	if err := s.launch(ctx); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	if err := errors.Join(writeProcessFile(s.dir, s.child.pid()), s.awaitAnswer(ctx)); err != nil {
		return errors.Join(fmt.Errorf("start %s: %w%s", s.name, err, s.logTail()), s.kill())
	}
	return nil
}

// Stop shuts the server down cleanly, thawing it first. A server that does not
// comply is killed and reported. One that is down already is no error.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running() {
		return nil
	}
	if err := errors.Join(thawTree(s.child.pid()), signal(s.child.pid(), s.stopSignal)); err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	select {
	case <-s.child.exited:
		return removeProcessFile(s.dir)
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("%s did not stop within %s and was killed%s", s.name, stopTimeout, s.logTail()), s.kill())
	}
}

// Kill sends SIGKILL to the server and all its processes, and waits for their
// end. A server that is down already is no error.
func (s *Server) Kill() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kill()
}

// Freeze suspends the server and all its processes. Its connections stay open,
// and nothing is answered from Freeze's return until Thaw.
func (s *Server) Freeze() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running() {
		return fmt.Errorf("freeze %s: it is not running", s.name)
	}
	_, err := freezeTree(s.child.pid())
	return err
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running() {
		return fmt.Errorf("thaw %s: it is not running", s.name)
	}
	return thawTree(s.child.pid())
}

// startNew starts a Server that has just been built, and returns it.
func (s *Server) startNew(ctx context.Context) (*Server, error) {
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) latestChild() *child {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child
}

func (s *Server) running() bool {
	return s.child != nil && !s.child.hasExited()
}

func (s *Server) launch(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := killLeftover(s.dir); err != nil {
		return err
	}
	// Otherwise the port's owner could answer the probe in this server's place.
	if err := CheckPortFree(s.port); err != nil {
		return err
	}
	if s.beforeStart != nil {
		if err := s.beforeStart(); err != nil {
			return err
		}
	}
	output, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()

	cmd := exec.Command(s.program, s.args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = childAttributes(s.account, s.orphanSignal)
	started, err := startChild(cmd)
	if err != nil {
		return err
	}
	s.child = started
	return nil
}

func (s *Server) awaitAnswer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		attempt, cancelAttempt := context.WithTimeout(ctx, probeTimeout)
		err := s.probe(attempt)
		cancelAttempt()
		if err == nil || errors.Is(err, errLoginRefused) {
			return err
		}
		select {
		case <-s.child.exited:
			return fmt.Errorf("it ended before it answered (%s)", s.child.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for an answer: %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

func (s *Server) kill() error {
	if !s.running() {
		return nil
	}
	if err := killTree(s.child.pid()); err != nil {
		return fmt.Errorf("kill %s: %w", s.name, err)
	}
	<-s.child.exited
	if s.afterKill != nil {
		s.afterKill()
	}
	return removeProcessFile(s.dir)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, logFileName) }

// logTail is the end of the server's log, worded to follow an error message.
func (s *Server) logTail() string {
	const maxLines = 10
	text, err := os.ReadFile(s.logPath())
	if err != nil || len(text) == 0 {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return fmt.Sprintf("; %s ends with:\n%s", s.logPath(), strings.Join(lines[max(0, len(lines)-maxLines):], "\n"))
}
