package rig

import (
	"slices"
	"testing"
)

// Equal lets the test go on after a difference.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// MustEqual ends the test on a difference. It prints the two values below each other, so they may be long.
func MustEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// WantFields takes names and values in turn. An absent field has the empty value.
func WantFields(t testing.TB, reply Reply, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := reply.Get(pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q, in %s", pair[0], got, pair[1], reply)
		}
	}
}
