// Package redisscripts is the gate: the state of each voucher in Redis, and the Lua scripts that
// decide commands on it atomically.
//
// The gate only proposes. An accepted command's event waits in the voucher's outbox until the log
// has it and [Gate.Confirm] moves the mark. Everything here can be rebuilt from the log, so Redis
// may lose any of it at any time.
package redisscripts

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/redisconn"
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
)

const (
	keyPrefix   = "voucherd:{"
	idsKey      = "voucherd:ids"
	watchedKey  = "voucherd:watched"
	lastPassKey = "voucherd:last-reconcile"
)

// key puts the voucher's id in the hash tag, so that a cluster keeps all its keys on one node.
func key(voucherID, part string) string { return keyPrefix + voucherID + "}:" + part }

// gateKeys are the keys that gate.lua names, and then the given parts.
func gateKeys(voucherID string, more ...string) []string {
	keys := append([]string{"gate", "orders", "buyers", "keys", "outbox"}, more...)
	for i, part := range keys {
		keys[i] = key(voucherID, part)
	}
	return keys
}

// Vouchers lists the ids that have a gate. It scans all of Redis.
func (g *Gate) Vouchers(ctx context.Context) ([]string, error) {
	nodes, err := redisconn.Masters(ctx, g.client)
	var ids []string
	for i := 0; err == nil && i < len(nodes); i++ {
		keys := nodes[i].Scan(ctx, 0, key("*", "gate"), 1000).Iterator()
		for name := range keys.Vals(ctx) {
			ids = append(ids, strings.TrimSuffix(strings.TrimPrefix(name, keyPrefix), "}:gate"))
		}
		err = keys.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("list the gates: %w", err)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
