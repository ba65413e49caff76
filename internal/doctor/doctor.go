// Package doctor checks whether a deployment's stores are fit for a sale. It changes no data, and
// says what it cannot see.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"voucherd/eventstore/jetstream"
	"voucherd/internal/pairing"
)

const storeTimeout = 8 * time.Second

// Level is how much a finding matters.
type Level string

// The levels. Only Fail sets the exit status.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
	// Unknown is something that the doctor cannot see. Its fix says how to look.
	Unknown Level = "unknown"
)

// Finding is the result of one check.
type Finding struct {
	Store  string `json:"store"`
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Config names the stores. The log is in LogRedisURL if that is set, and else in NATS.
type Config struct {
	// Deployment is the name that the stores should have, or empty.
	Deployment string
	// LogAddress is the log's, as the stamps have it.
	LogAddress                         string
	RedisURL, LogRedisURL, PostgresURL string
	NATS                               jetstream.Options
	// NATSMonitors are the servers' monitoring URLs, the only place that shows whether they sync.
	NATSMonitors []string
	// OpenLog opens the log as `serve` does, except that it makes none.
	OpenLog func(context.Context) (pairing.Log, error)
}

// Examine checks the three stores, and whether they belong together, at the same time.
func Examine(ctx context.Context, config Config) []Finding {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	log, gate, postgres := &report{store: "log"}, &report{store: "gate"}, &report{store: "postgres"}
	all := &report{store: "all"}
	var running sync.WaitGroup
	running.Go(func() { all.checkPairing(ctx, config) })
	running.Go(func() { gate.checkGate(ctx, config.RedisURL) })
	running.Go(func() { postgres.checkPostgres(ctx, config.PostgresURL) })
	if config.LogRedisURL != "" {
		log.checkRedisLog(ctx, config.LogRedisURL, config.RedisURL)
	} else {
		log.checkNATSLog(ctx, config.NATS, config.NATSMonitors)
	}
	running.Wait()
	return slices.Concat(log.findings, gate.findings, postgres.findings, all.findings)
}

// report collects one store's findings.
type report struct {
	store    string
	findings []Finding
}

func (r *report) note(level Level, check, detail, fix string) {
	r.findings = append(r.findings, Finding{Store: r.store, Check: check, Level: level, Detail: detail, Fix: fix})
}

func (r *report) ok(check, format string, args ...any) {
	r.note(OK, check, fmt.Sprintf(format, args...), "")
}

// reached reports false, with a failure, if the store gave an error.
func (r *report) reached(err error, flag string) bool {
	if err != nil {
		r.note(Fail, "reachable", err.Error(), "Start the server, or set "+flag+" to its address and credentials.")
	}
	return err == nil
}

func (r *report) checkVersion(name, version string, leastMajor, leastMinor int) {
	var major, minor int
	switch _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); {
	case err != nil:
		r.note(Unknown, "version", name+" answers, and does not tell its version", fmt.Sprintf("Make sure that it is %d.%d or later.", leastMajor, leastMinor))
	case major < leastMajor || major == leastMajor && minor < leastMinor:
		r.note(Fail, "version", name+" "+version+" is too old", fmt.Sprintf("Upgrade to %d.%d or later.", leastMajor, leastMinor))
	default:
		r.ok("version", "%s %s answers", name, version)
	}
}

// tolerableSkew is well within the second that is the shortest pay_within.
const tolerableSkew = 500 * time.Millisecond

// checkClock compares a server's time, read between two local times, with ours. A time between
// the two counts as no skew.
func (r *report) checkClock(server, asked, answered time.Time, level Level, effect string) {
	skew, direction := server.Sub(answered), "ahead of"
	if server.Before(asked) {
		skew, direction = asked.Sub(server), "behind"
	}
	if skew <= tolerableSkew {
		r.ok("clock", "it agrees with this machine's")
		return
	}
	r.note(level, "clock", fmt.Sprintf("it is %s %s this machine's; %s", skew.Round(time.Millisecond), direction, effect), "Run NTP on both machines.")
}
