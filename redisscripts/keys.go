package redisscripts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"voucherd/internal/redisconn"
)

// layout is in the name of each key of a gate. Raise it when the last release could misread the
// gate or its outbox, as with a new event type, table or deciding field, and make the old value
// earlierLayout. The two releases then sell from rival gates, which the log keeps safe.
const layout, earlierLayout = "2:", "" // Layout 1 has no number.

// These keys are the same in every layout.
const (
	keyPrefix   = "voucherd:{"
	idsKey      = "voucherd:ids"
	watchedKey  = "voucherd:watched"
	lastPassKey = "voucherd:last-reconcile"
)

// sharedKey names a key that all layouts share.
// The voucher's id is the hash tag, so that a cluster keeps all its keys on one node.
func sharedKey(voucherID, part string) string { return keyPrefix + voucherID + "}:" + part }

func sharedKeys(voucherID string, parts ...string) []string {
	keys := make([]string, len(parts))
	for i, part := range parts {
		keys[i] = sharedKey(voucherID, part)
	}
	return keys
}

// key names a part of a voucher's gate.
func key(voucherID, part string) string { return sharedKey(voucherID, layout+part) }

func voucherOf(key string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(key, keyPrefix), "}")
	return id
}

// earlierKey is key in the layout before this one.
func earlierKey(voucherID, part string) string { return sharedKey(voucherID, earlierLayout+part) }

// earlierKeys are the outbox and the tables of the earlier layout.
func earlierKeys(voucherID string) []string {
	keys := []string{earlierKey(voucherID, "outbox")}
	for _, t := range tables {
		keys = append(keys, earlierKey(voucherID, t.name))
	}
	return keys
}

// gateKeys are the keys that gate.lua names, and then the script's own.
func gateKeys(voucherID string, own ...string) []string {
	keys := make([]string, 0, 3+len(tables)+len(own))
	keys = append(keys, key(voucherID, "gate"), key(voucherID, "outbox"), earlierKey(voucherID, "gate"))
	for _, t := range tables {
		keys = append(keys, key(voucherID, t.name))
	}
	return append(keys, own...)
}

// gateArgs are the argument that gate.lua needs, and then the script's own.
func gateArgs(own ...string) []string { return append([]string{decimal(len(tables))}, own...) }

// Vouchers lists the ids that have a gate, of any layout. It scans all of Redis.
func (g *Gate) Vouchers(ctx context.Context) ([]string, error) {
	nodes, err := redisconn.Masters(ctx, g.client)
	var ids []string
	for i := 0; err == nil && i < len(nodes); i++ {
		keys := nodes[i].Scan(ctx, 0, keyPrefix+"*}*:gate", 1000).Iterator()
		for name := range keys.Vals(ctx) {
			ids = append(ids, voucherOf(name))
		}
		err = keys.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("list the gates: %w", err)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
