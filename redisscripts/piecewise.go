package redisscripts

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
)

// lentTables grow with the orders, and an event needs only the records that it names. A waiting list
// stays in memory, since a draw ranks all of it.
var lentTables = []*table{ordersTable, buyersTable, keysTable, codesTable}

var errStagingLost = errors.New("the gate's Redis lost part of a reload while it was being written")

// Piecewise makes the gate of a sale that is too large to hold in memory. The records are kept in the
// staged tables, and Sale is lent those that the next batch of events concerns.
type Piecewise struct {
	// Sale is for the caller to apply each batch to, after [Piecewise.Prepare].
	Sale *domain.Sale

	staging *stager
	// lent has the records that Sale was given, as they are staged.
	lent map[recordID]string
	// sizes counts the staged records.
	sizes map[*table]int
	// trips counts the round trips, and lastWhole is the latest that had no error. Each leaves its number
	// in a hash, so that a Redis which has gone back in time is noticed even if its tables have kept their sizes.
	trips, lastWhole int64
}

// BeginPiecewise writes nothing yet. End it with [Piecewise.Install] or [Piecewise.Discard].
func (g *Gate) BeginPiecewise(voucherID string) *Piecewise {
	return &Piecewise{Sale: newPartialSale(), staging: newStager(g, voucherID), sizes: map[*table]int{}}
}

// Prepare stages what the last batch has changed, and lends the sale the records for this one. It
// may be called again after it has found Redis full.
func (p *Piecewise) Prepare(ctx context.Context, batch []eventstore.Record) error {
	pipe := p.staging.gate.client.Pipeline()
	growth := map[*table]int{}
	wanted, replies := make([][]string, len(lentTables)), make([][]*redis.SliceCmd, len(lentTables))
	for i, t := range lentTables {
		growth[t] = p.queueChanges(ctx, pipe, t)
		wanted[i] = keysConcerned(t, batch)
		for keys := range slices.Chunk(wanted[i], stagingRecords) {
			replies[i] = append(replies[i], pipe.HMGet(ctx, p.staging.keyOf(t), keys...))
		}
	}
	if err := p.send(ctx, pipe); err != nil {
		return err
	}
	clear(p.Sale.ByID)
	clear(p.Sale.Buyers)
	clear(p.Sale.Keys)
	clear(p.Sale.ByCode)
	p.lent = map[recordID]string{}
	for i, t := range lentTables {
		p.sizes[t] += growth[t]
		if err := p.lend(t, wanted[i], replies[i]); err != nil {
			return err
		}
	}
	return nil
}

func keysConcerned(t *table, batch []eventstore.Record) (keys []string) {
	for i := range batch {
		if event := &batch[i].Event; event.OrderID != 0 {
			if key := t.keyOf(subjectOfEvent(event)); key != "" {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// queueChanges returns by how many records they make the table grow.
func (p *Piecewise) queueChanges(ctx context.Context, pipe redis.Pipeliner, t *table) (growth int) {
	var pairs, gone []string
	var record codec
	t.keys(p.Sale, func(key string) {
		was, is := p.lent[recordID{t, key}], t.encode(&record, p.Sale, key)
		if is != was {
			pairs = append(pairs, key, is)
		}
		if was == "" {
			growth++
		}
	})
	for id := range p.lent {
		if id.table == t && t.encode(&record, p.Sale, id.key) == "" {
			gone = append(gone, id.key)
		}
	}
	for some := range slices.Chunk(pairs, 2*stagingRecords) {
		pipe.HSet(ctx, p.staging.keyOf(t), some)
	}
	for some := range slices.Chunk(gone, stagingRecords) {
		pipe.HDel(ctx, p.staging.keyOf(t), some...)
	}
	return growth - len(gone)
}

func (p *Piecewise) lend(t *table, keys []string, replies []*redis.SliceCmd) error {
	for _, reply := range replies {
		for i, value := range reply.Val() {
			text, isStaged := value.(string)
			if !isStaged {
				continue
			}
			record := codec{rest: text}
			t.read(&record, p.Sale, keys[i])
			if record.damaged {
				return errStagingLost
			}
			p.lent[recordID{t, keys[i]}] = text
		}
		keys = keys[len(reply.Val()):]
	}
	return nil
}

// send runs the pipeline, and fails unless Redis still has all earlier writes. Each try takes a new number, since
// a full Redis may have stored the number of a try and refused its records.
func (p *Piecewise) send(ctx context.Context, pipe redis.Pipeliner) error {
	p.trips++
	pipe.HSet(ctx, p.staging.progressKey, p.trips, "")
	hasLastWhole := pipe.HExists(ctx, p.staging.progressKey, decimal(p.lastWhole))
	p.staging.queueRenewal(ctx, pipe)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if p.lastWhole > 0 && !hasLastWhole.Val() {
		return errStagingLost
	}
	p.lastWhole = p.trips
	return nil
}

// Install is [Gate.InstallBriefly] of the sale after its last batch. It may be called again after it
// has found Redis full.
func (p *Piecewise) Install(ctx context.Context, mark Mark, seen *Snapshot) (bool, error) {
	if err := p.Prepare(ctx, nil); err != nil {
		return false, err
	}
	sizes, err := p.staging.stage(ctx, p.Sale)
	if err != nil {
		return false, err
	}
	// If Redis goes back in time after this check, it also loses the creation's record, and install.lua notices
	// that.
	if err := p.send(ctx, p.staging.gate.client.Pipeline()); err != nil {
		return false, err
	}
	for t, size := range p.sizes {
		sizes[t.sizeField()] = decimal(size)
	}
	return p.staging.switchTo(ctx, p.Sale, sizes, mark, seen, keepBriefly)
}

// Discard frees what is staged. It does no harm after Install.
func (p *Piecewise) Discard(ctx context.Context) { p.staging.discard(ctx) }
