package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/redisconn"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// sampleSize bounds the vouchers that are looked for. `voucherd reconcile` looks for all.
const sampleSize = 20

// checkLogHoldsWitnessed tells a log that has been removed or emptied from one that is yet to be
// begun. A store that does not answer is left to the other checks.
func (r *report) checkLogHoldsWitnessed(ctx context.Context, config Config) {
	if ctx.Err() != nil {
		return
	}
	ids := slices.Concat(vouchersInGate(ctx, config.RedisURL), vouchersInPostgres(ctx, config.PostgresURL))
	slices.Sort(ids)
	lost := vouchersNotInLog(ctx, config, slices.Compact(ids))
	if len(lost) > 0 {
		r.note(Fail, "history", fmt.Sprintf("it has no event of %s, which the gate or Postgres has seen", strings.Join(lost, ", ")),
			"Name the right log, or restore it with `voucherd log import`; then run `voucherd reconcile`.")
	}
}

func vouchersInGate(ctx context.Context, url string) []string {
	client, err := redisconn.Open(url)
	if err != nil {
		return nil
	}
	defer client.Close()
	gate := redisscripts.NewGate(client)
	ids, _ := gate.Watched(ctx)
	return slices.DeleteFunc(sample(ids), func(id string) bool {
		snapshot, err := gate.Inspect(ctx, id)
		return err != nil || snapshot.Mark.Version == 0
	})
}

func vouchersInPostgres(ctx context.Context, url string) []string {
	store, err := projector.Open(url)
	if err != nil {
		return nil
	}
	defer store.Close()
	ids, _ := store.VoucherIDs(ctx)
	return slices.DeleteFunc(sample(ids), func(id string) bool {
		mark, err := store.Mark(ctx, id)
		return err != nil || mark.Version == 0
	})
}

func sample(ids []string) []string { return ids[:min(len(ids), sampleSize)] }

func vouchersNotInLog(ctx context.Context, config Config, ids []string) []string {
	if len(ids) == 0 {
		return nil
	}
	log, err := config.openLogToRead(ctx)
	if errors.Is(err, eventstore.ErrMissing) {
		return ids
	} else if err != nil {
		return nil
	}
	defer log.Close()
	return slices.DeleteFunc(ids, func(id string) bool {
		head, err := log.Head(ctx, id)
		return err != nil || !head.Position.IsZero()
	})
}

func (c Config) openLogToRead(ctx context.Context) (eventstore.Log, error) {
	if c.LogRedisURL != "" {
		return redisstream.Open(ctx, redisstream.Options{URL: c.LogRedisURL, PassUnreadable: true})
	}
	return jetstream.Open(ctx, c.NATS)
}
