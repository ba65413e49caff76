package testkit

import (
	"testing"
	"time"
)

// patience is long enough for a loaded machine: only a failing test waits it out.
const patience = 60 * time.Second

// Eventually polls cond until it holds, and fails the test after a minute.
// what completes the sentence "gave up waiting for …".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	const longestPause = 50 * time.Millisecond
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, longestPause) {
		if time.Now().After(deadline) {
			t.Fatalf("after %s, gave up waiting for %s", patience, what)
		}
		time.Sleep(pause)
	}
}
