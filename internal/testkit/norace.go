//go:build !race

package testkit

// RaceEnabled says whether the tests run under the race detector, and so whether the programs that they build should.
const RaceEnabled = false
