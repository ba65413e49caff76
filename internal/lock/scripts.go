package lock

import (
	"context"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/pause"
)

const (
	keyPrefix = "voucherd:lock:"
	// releaseChannel carries the keys of all locks, so that one subscription serves every waiter.
	releaseChannel = "voucherd:lock-releases"
	// unannounced stands for releaseChannel when nobody is to be woken.
	unannounced = ""

	maxSends    = 3
	resendPause = 5 * time.Millisecond
)

var (
	//go:embed acquire.lua
	acquireSource string
	//go:embed renew.lua
	renewSource string
	//go:embed release.lua
	releaseSource string

	acquireScript = redis.NewScript(acquireSource)
	renewScript   = redis.NewScript(renewSource)
	releaseScript = redis.NewScript(releaseSource)
)

func keyOf(name string) string { return keyPrefix + name }

// vote is one server's answer to whether a lock is the caller's.
type vote struct {
	ours bool
	// rival has the lock instead, for rivalLeft more. Only acquireOn learns these.
	rival     string
	rivalLeft time.Duration
	err       error
}

func acquireOn(ctx context.Context, server redis.Scripter, key, token string, lease time.Duration) vote {
	reply, _ := send(ctx, func() *redis.Cmd {
		return acquireScript.Run(ctx, server, []string{key}, token, lease.Milliseconds())
	})
	fields, err := reply.StringSlice()
	switch {
	case err != nil:
		return vote{err: err}
	case len(fields) != 2:
		return vote{err: fmt.Errorf("unexpected reply %q", fields)}
	case fields[0] == token:
		return vote{ours: true}
	}
	left, err := time.ParseDuration(fields[1] + "ms")
	return vote{rival: fields[0], rivalLeft: left, err: err}
}

func renewOn(ctx context.Context, server redis.Scripter, key, token string, lease time.Duration) vote {
	reply, _ := send(ctx, func() *redis.Cmd {
		return renewScript.Run(ctx, server, []string{key}, token, lease.Milliseconds())
	})
	renewed, err := reply.Bool()
	return vote{ours: renewed, err: err}
}

func releaseOn(ctx context.Context, server redis.Scripter, key, token, channel string) vote {
	reply, resent := send(ctx, func() *redis.Cmd {
		return releaseScript.Run(ctx, server, []string{key}, token, channel)
	})
	released, err := reply.Bool()
	// A key that a second send finds gone was most likely removed by the first.
	return vote{ours: released || resent, err: err}
}

// send repeats a call whose connection broke. Every script here is safe to run twice.
func send(ctx context.Context, call func() *redis.Cmd) (reply *redis.Cmd, resent bool) {
	for sends := 1; ; sends++ {
		reply = call()
		if !outcomeUnknown(reply.Err()) || sends == maxSends || !pause.For(ctx, resendPause) {
			return reply, sends > 1
		}
	}
}

// outcomeUnknown is false for a call that was answered, and for one that was never sent.
func outcomeUnknown(err error) bool {
	if _, answered := errors.AsType[redis.Error](err); answered || err == nil {
		return false
	}
	failed, ok := errors.AsType[*net.OpError](err)
	return !ok || failed.Op != "dial"
}
