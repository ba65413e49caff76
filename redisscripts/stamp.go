package redisscripts

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/internal/pairing"
)

// The hash tag keeps these on the cluster node that an instance needs for its ids anyway.
const (
	stampKey = "voucherd:stamp:{" + idsKey + "}"
	inUseKey = "voucherd:in-use:{" + idsKey + "}"
)

// Pairing returns the gate as a follower of the log, for voucherd's own commands.
func (g *Gate) Pairing() pairing.Follower { return follower{g} }

type follower struct{ *Gate }

// ignoreAbsent drops the error of a key that is missing or has another type, so that it reads as empty.
func ignoreAbsent(err error) error {
	if errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil
	}
	return err
}

func (f follower) Stamp(ctx context.Context) ([]byte, error) {
	stamp, err := f.client.Get(ctx, stampKey).Bytes()
	return stamp, ignoreAbsent(err)
}

func (f follower) SetStamp(ctx context.Context, stamp []byte) (bool, error) {
	return true, f.client.Set(ctx, stampKey, stamp, 0).Err()
}

func (f follower) MarkInUse(ctx context.Context, span time.Duration) error {
	return f.client.Set(ctx, inUseKey, "1", span).Err()
}

func (f follower) InUse(ctx context.Context) (bool, error) {
	keys, err := f.client.Exists(ctx, inUseKey).Result()
	return keys > 0, err
}

func (f follower) Traces(ctx context.Context) ([]pairing.Trace, error) {
	ids, err := f.Vouchers(ctx)
	if err != nil {
		return nil, err
	}
	var traces []pairing.Trace
	for page := range slices.Chunk(ids, scanPage) {
		found, err := f.tracesOf(ctx, page)
		if err != nil {
			return nil, err
		}
		traces = append(traces, found...)
	}
	return traces, nil
}

// tracesOf has a trace for each layout in which a voucher has a mark.
func (f follower) tracesOf(ctx context.Context, ids []string) (traces []pairing.Trace, err error) {
	type read struct {
		voucherID   string
		mark, state *redis.StringCmd
	}
	var reads []read
	pipe := f.client.Pipeline()
	for _, id := range ids {
		for _, gate := range []string{key(id, "gate"), earlierKey(id, "gate")} {
			reads = append(reads, read{id, pipe.HGet(ctx, gate, "mark"), pipe.HGet(ctx, gate, "state")})
		}
	}
	_, _ = pipe.Exec(ctx) // Each read has its own error.
	for _, r := range reads {
		if err := errors.Join(ignoreAbsent(r.mark.Err()), ignoreAbsent(r.state.Err())); err != nil {
			return nil, err
		}
		mark, _ := parseMark(r.mark.Val()) // An unreadable mark counts as none.
		if State(r.state.Val()) == Halted {
			mark.Log = "" // A halted gate keeps its mark whichever log follows.
		}
		if mark.Version > 0 {
			traces = append(traces, pairing.Trace{VoucherID: r.voucherID, Mark: mark.Mark, At: mark.At, Log: mark.Log})
		}
	}
	return traces, nil
}

// Recall can tell only for a VoucherCreated, since the gate keeps the id of that command.
func (f follower) Recall(ctx context.Context, event *domain.Event) (pairing.Recollection, error) {
	if event.Type != domain.VoucherCreated {
		return pairing.CannotTell, nil
	}
	createdBy, err := f.createdBy(ctx, event.VoucherID)
	switch {
	case err != nil || createdBy == 0:
		return pairing.CannotTell, err
	case createdBy == event.CommandID:
		return pairing.Seen, nil
	}
	return pairing.NotSeen, nil
}

func (f follower) createdBy(ctx context.Context, voucherID string) (domain.ID, error) {
	record, err := f.client.HGet(ctx, key(voucherID, creationTable.name), creationKey).Result()
	if err == nil {
		var sale domain.Sale
		creationTable.read(&codec{rest: record}, &sale, creationKey)
		return sale.CreatedBy, nil
	}
	if err := ignoreAbsent(err); err != nil {
		return 0, err
	}
	inLayout1, err := f.client.HGet(ctx, sharedKey(voucherID, "gate"), "created_by").Result()
	return idOf(inLayout1), ignoreAbsent(err)
}
