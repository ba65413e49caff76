package devstack

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Each Postgres backend starts a session of its own, so a signal to the process
// group would miss them. These functions follow parent ids instead.

// freezeTree suspends pid and its descendants and returns their ids. A parent is
// suspended before its children are listed, so it cannot fork one unseen.
func freezeTree(pid int) ([]int, error) {
	var frozen []int
	for generation := []int{pid}; len(generation) > 0; {
		if err := signalAndAwait(generation, syscall.SIGSTOP, isSuspendedOrGone); err != nil {
			return nil, err
		}
		frozen = append(frozen, generation...)
		var err error
		if generation, err = childrenOf(generation); err != nil {
			return nil, err
		}
	}
	return frozen, nil
}

func thawTree(pid int) error {
	for generation := []int{pid}; len(generation) > 0; {
		next, err := childrenOf(generation)
		if err != nil {
			return err
		}
		for _, member := range generation {
			if err := signal(member, syscall.SIGCONT); err != nil {
				return err
			}
		}
		generation = next
	}
	return nil
}

func killTree(pid int) error {
	tree, err := freezeTree(pid)
	if err != nil {
		return err
	}
	return signalAndAwait(tree, syscall.SIGKILL, isGone)
}

func signalAndAwait(pids []int, sig syscall.Signal, done func(pid int) bool) error {
	for _, pid := range pids {
		if err := signal(pid, sig); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(stopTimeout)
	for _, pid := range pids {
		for !done(pid) {
			if time.Now().After(deadline) {
				return fmt.Errorf("process %d did not react to signal %d within %s", pid, sig, stopTimeout)
			}
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// signal returns no error for a process that has just ended.
func signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("send signal %d to process %d: %w", sig, pid, err)
	}
	return nil
}

func childrenOf(parents []int) ([]int, error) {
	pids, err := process.Pids()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	var children []int
	for _, pid := range pids {
		parent, err := (&process.Process{Pid: pid}).Ppid()
		if err == nil && slices.Contains(parents, int(parent)) {
			children = append(children, int(pid))
		}
	}
	return children, nil
}

// isGone counts zombies too: a container's first process may never reap them.
func isGone(pid int) bool {
	return isGoneOrIn(pid, process.Zombie)
}

func isSuspendedOrGone(pid int) bool {
	return isGoneOrIn(pid, process.Zombie, process.Stop)
}

func isGoneOrIn(pid int, states ...string) bool {
	status, err := (&process.Process{Pid: int32(pid)}).Status()
	return err != nil || len(status) == 0 || slices.Contains(states, status[0])
}
