package redisscripts

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
)

var installScript = script("gate.lua", "install.lua")

const (
	// stagingLife frees what a reload that died has left.
	stagingLife = 2 * time.Minute
	// stagingRecords keeps each write short enough not to hold up other vouchers.
	stagingRecords = 2000
)

// Install replaces a gate by the state of a sale, whose last event the mark names. It does so in
// one step, and only if the gate is missing, or is not live and is still as seen was before the
// log was read. Otherwise it reports false: somebody else has been quicker.
func (g *Gate) Install(ctx context.Context, voucherID string, sale *domain.Sale, mark Mark, seen *Snapshot) (bool, error) {
	fields := voucherFields(&sale.Voucher)
	maps.Copy(fields, map[string]string{
		"state": string(Live), "mark": mark.encode(), "mark_version": decimal(sale.Version),
		"taken_version": decimal(sale.TakenVersion), "at": decimal(sale.At), "chunks": "0", "lease_until": "0",
	})
	if sale.Version > 0 {
		fields["terms"] = fields["latest_terms"]
	}

	staging := newStager(g, voucherID)
	for i, t := range tables {
		size, err := staging.stage(ctx, t, staging.keys[i], sale)
		if err != nil {
			return false, err
		}
		fields["size:"+t.name] = decimal(size)
	}

	args := gateArgs(string(seen.State), seen.Mark.stored)
	for name, value := range fields {
		args = append(args, name, value)
	}
	keys := gateKeys(voucherID, slices.Concat(staging.keys, earlierKeys(voucherID))...)
	result, err := installScript.Run(ctx, g.client, keys, args).Text()
	if result == "incomplete" {
		return false, errors.New("the gate's Redis lost part of a reload while it was being written")
	}
	return result == "installed", err
}

// stager writes the tables of a new gate under expiring names.
type stager struct {
	gate *Gate
	// keys has one for each table.
	keys []string
	// err is that of the first write that failed. Later ones are left out.
	err error
}

func newStager(g *Gate, voucherID string) *stager {
	s := &stager{gate: g}
	attempt := "load:" + rand.Text() + ":"
	for _, t := range tables {
		s.keys = append(s.keys, key(voucherID, attempt+t.name))
	}
	return s
}

// stage writes all of a sale's records of one table, and returns their number.
func (s *stager) stage(ctx context.Context, t *table, stagedKey string, sale *domain.Sale) (size int, err error) {
	var pairs []string
	var record codec
	t.keys(sale, func(key string) {
		size++
		pairs = append(pairs, key, t.encode(&record, sale, key))
		if size%stagingRecords == 0 {
			s.write(ctx, t, stagedKey, pairs)
			pairs = pairs[:0]
		}
	})
	s.write(ctx, t, stagedKey, pairs)
	return size, s.err
}

func (s *stager) write(ctx context.Context, t *table, stagedKey string, pairs []string) {
	if len(pairs) == 0 || s.err != nil {
		return
	}
	pipe := s.gate.client.Pipeline()
	if t.isSorted() {
		pipe.ZAdd(ctx, stagedKey, scored(pairs)...)
	} else {
		pipe.HSet(ctx, stagedKey, pairs)
	}
	for _, key := range s.keys {
		pipe.PExpire(ctx, key, stagingLife)
	}
	_, s.err = pipe.Exec(ctx)
}

func scored(pairs []string) []redis.Z {
	members := make([]redis.Z, len(pairs)/2)
	for i := range members {
		score, _ := strconv.ParseFloat(pairs[2*i+1], 64) // A sorted table's values are numbers.
		members[i] = redis.Z{Member: pairs[2*i], Score: score}
	}
	return members
}
