package redisscripts

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
)

const (
	// stagingLife frees what a reload that died has left.
	stagingLife = 2 * time.Minute
	// stagingRecords keeps each write short enough not to hold up other vouchers.
	stagingRecords = 2000
	discardTimeout = time.Second
)

// stager writes the tables of a new gate under expiring names. A small sale takes one round trip.
type stager struct {
	gate      *Gate
	voucherID string
	// keys has one for each table. progressKey is for [Piecewise].
	keys        []string
	progressKey string
	// pipe holds the writes that have not been sent, and unsent counts their records.
	pipe   redis.Pipeliner
	unsent int
	// err is that of the first write that failed. Later ones are left out.
	err error
}

func newStager(g *Gate, voucherID string) *stager {
	attempt := "load:" + rand.Text() + ":"
	s := &stager{gate: g, voucherID: voucherID, progressKey: key(voucherID, attempt+"progress"), pipe: g.client.Pipeline()}
	for _, t := range tables {
		s.keys = append(s.keys, key(voucherID, attempt+t.name))
	}
	return s
}

func (s *stager) keyOf(t *table) string { return s.keys[slices.Index(tables, t)] }

// stage writes all of a sale's records, and returns the gate's fields that count them.
func (s *stager) stage(ctx context.Context, sale *domain.Sale) (sizeFields map[string]string, err error) {
	sizeFields, s.err = make(map[string]string, len(tables)), nil
	for i, t := range tables {
		sizeFields[t.sizeField()] = decimal(s.stageTable(ctx, t, s.keys[i], sale))
	}
	s.send(ctx)
	return sizeFields, s.err
}

func (s *stager) stageTable(ctx context.Context, t *table, stagedKey string, sale *domain.Sale) (size int) {
	var pairs []string
	var record codec
	t.keys(sale, func(key string) {
		if s.err != nil {
			return
		}
		size++
		s.unsent++
		pairs = append(pairs, key, t.encode(&record, sale, key))
		if s.unsent == stagingRecords {
			s.queue(ctx, t, stagedKey, pairs)
			s.send(ctx)
			pairs = pairs[:0]
		}
	})
	s.queue(ctx, t, stagedKey, pairs)
	return size
}

func (s *stager) queue(ctx context.Context, t *table, stagedKey string, pairs []string) {
	switch {
	case len(pairs) == 0:
	case t.isSorted():
		s.pipe.ZAdd(ctx, stagedKey, scored(pairs)...)
	default:
		s.pipe.HSet(ctx, stagedKey, pairs)
	}
}

func (s *stager) send(ctx context.Context) {
	if s.unsent == 0 || s.err != nil {
		return
	}
	s.queueRenewal(ctx, s.pipe)
	s.unsent = 0
	_, s.err = s.pipe.Exec(ctx)
}

func (s *stager) allKeys() []string { return append(slices.Clone(s.keys), s.progressKey) }

func (s *stager) queueRenewal(ctx context.Context, pipe redis.Pipeliner) {
	for _, key := range s.allKeys() {
		pipe.PExpire(ctx, key, stagingLife)
	}
}

// discard frees at once what a failed reload has written, which may be what has filled Redis.
func (s *stager) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	_ = s.gate.client.Unlink(ctx, s.allKeys()...).Err() // If this fails, the keys expire.
}

func scored(pairs []string) []redis.Z {
	members := make([]redis.Z, len(pairs)/2)
	for i := range members {
		score, _ := strconv.ParseFloat(pairs[2*i+1], 64) // A sorted table's values are numbers.
		members[i] = redis.Z{Member: pairs[2*i], Score: score}
	}
	return members
}
