package redisscripts

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"voucherd/internal/redisconn"
)

var dropScript = script("gate.lua", "drop.lua")

// Roughly what Redis needs for a gate without terms and orders, for an order with its buyer and key, and for an entry.
const bytesPerGate, bytesPerOrder, bytesPerEntry = 1000, 300, 250

// Resident describes a live gate or a summary whose memory [Gate.Drop] could free.
type Resident struct {
	VoucherID string
	Mark      Mark
	// Bytes is an estimate.
	Bytes int64
	// HasRecords is false for a summary.
	HasRecords bool
	// Written says that the gate has decided an event since it was loaded.
	Written bool
}

// Residents lists the gates that could be dropped from one Redis server: the one that holds the voucher's gate, or
// with an empty id the one that holds the id counter.
func (g *Gate) Residents(ctx context.Context, voucherID string) ([]Resident, error) {
	someKey := idsKey
	if voucherID != "" {
		someKey = key(voucherID, "gate")
	}
	node, err := redisconn.Node(ctx, g.client, someKey)
	if err != nil {
		return nil, err
	}
	var residents []Resident
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var gates []string
		if gates, cursor, err = node.Scan(ctx, cursor, key("*", "gate"), scanPage).Result(); err != nil {
			return nil, fmt.Errorf("list the gates: %w", err)
		}
		page, err := readResidents(ctx, node, gates)
		if err != nil {
			return nil, fmt.Errorf("weigh the gates: %w", err)
		}
		residents = append(residents, page...)
	}
	return residents, nil
}

func readResidents(ctx context.Context, node redisconn.Client, gateKeys []string) ([]Resident, error) {
	pipe := node.Pipeline()
	queries := make([]residentQuery, len(gateKeys))
	for i, gateKey := range gateKeys {
		id := voucherOf(gateKey)
		queries[i] = residentQuery{
			voucherID: id, fields: pipe.HMGet(ctx, gateKey, "state", "keep", "mark"), termsBytes: pipe.HStrLen(ctx, gateKey, "terms"),
			orders: pipe.HLen(ctx, key(id, ordersTable.name)), creations: pipe.HLen(ctx, key(id, creationTable.name)),
			entries: pipe.HLen(ctx, key(id, entriesTable.name)),
		}
	}
	// A damaged gate must not keep the others from being dropped.
	if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, err
	}
	var residents []Resident
	for _, query := range queries {
		if resident, canFree := query.result(); canFree {
			residents = append(residents, resident)
		}
	}
	return residents, nil
}

type residentQuery struct {
	voucherID                              string
	fields                                 *redis.SliceCmd
	termsBytes, orders, entries, creations *redis.IntCmd
}

func (q *residentQuery) result() (resident Resident, canFree bool) {
	var gate struct {
		State string `redis:"state"`
		Keep  string `redis:"keep"`
		Mark  string `redis:"mark"`
	}
	scanErr := q.fields.Scan(&gate)
	mark, markErr := parseMark(gate.Mark)
	if errors.Join(scanErr, markErr) != nil || State(gate.State) != Live {
		return Resident{}, false
	}
	resident = Resident{
		VoucherID: q.voucherID, Mark: mark, HasRecords: q.creations.Val() > 0, Written: gate.Keep == "",
		Bytes: bytesPerGate + q.termsBytes.Val() + bytesPerOrder*q.orders.Val() + bytesPerEntry*q.entries.Val(),
	}
	return resident, resident.HasRecords || gate.Keep == "nothing"
}

// Drop frees a gate's records and leaves a [Summary]. A gate that was loaded where there was none,
// and has decided no event, goes altogether. Drop reports false, and changes nothing, if the gate
// has an outbox, is stale or halted, or no longer has the given mark.
func (g *Gate) Drop(ctx context.Context, voucherID string, seen Mark) (bool, error) {
	return dropScript.Run(ctx, g.client, gateKeys(voucherID), gateArgs(seen.stored)).Bool()
}
