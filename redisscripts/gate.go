// Package redisscripts is the gate: the state of each voucher in Redis, and the Lua scripts that
// change it atomically.
//
// An order is decided in Redis, by place.lua. Any other command is decided here by the rules of
// package domain, on records read from the gate, and propose.lua writes the result if they still
// are as they were read.
//
// What the gate decides is provisional. An accepted command's event waits in the voucher's outbox until the log
// has it and [Gate.Confirm] moves the mark. Everything here can be rebuilt from the log, so Redis
// may lose any of it at any time.
package redisscripts

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var sources embed.FS

// script joins files into one script, since Redis has no imports.
func script(names ...string) *redis.Script {
	var source []byte
	for _, name := range names {
		part, err := sources.ReadFile(name)
		if err != nil {
			panic(err)
		}
		source = append(source, part...)
	}
	return redis.NewScript(string(source))
}

// Gate is the connection to the gate's Redis. It is safe for concurrent use.
type Gate struct {
	client redis.UniversalClient
}

// NewGate uses a client that the caller closes. The client must honour contexts.
func NewGate(client redis.UniversalClient) *Gate { return &Gate{client: client} }

// State says whether a voucher's gate may decide.
type State string

// The states of a gate. Only a live one decides.
const (
	Live    State = "live"
	Missing State = "missing"
	Stale   State = "stale"
	Halted  State = "halted"
	// Summary is a gate with its terms, counts and mark, and without its records. A call without
	// commands finds it Live. Any other needs a reload.
	Summary State = "summary"
)
