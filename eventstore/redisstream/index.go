package redisstream

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
)

var (
	//go:embed index.lua
	indexSource string
	//go:embed head.lua
	headSource string
	//go:embed append.lua
	appendSource string
	//go:embed catchup.lua
	catchUpSource string

	headScript    = redis.NewScript(indexSource + headSource)
	appendScript  = redis.NewScript(indexSource + appendSource)
	catchUpScript = redis.NewScript(indexSource + catchUpSource)
)

// runIndexed calls a script that needs current indexes, and brings them up to date when it asks.
func (l *log) runIndexed(ctx context.Context, script *redis.Script, indexes, args []string) ([]string, error) {
	for {
		reply, err := script.Run(ctx, l.client, append([]string{eventsKey, metaKey}, indexes...), args).StringSlice()
		if err != nil {
			return nil, err
		}
		switch reply[0] {
		case "conflict":
			return nil, eventstore.ErrConflict
		case "missing":
			return nil, errMissing
		case "unindexed":
			if err := l.catchUp(ctx); err != nil {
				return nil, err
			}
		default:
			return reply[1:], nil
		}
	}
}

func (l *log) Append(ctx context.Context, batch eventstore.Batch) ([]eventstore.Position, error) {
	if err := batch.Check(); err != nil {
		return nil, err
	}
	var indexes, conditions []string
	keyNumbers := make(map[string]string, len(batch.After))
	runs := make([]string, 0, len(batch.Entries)+2*len(batch.After))
	for rest := batch.Entries; len(rest) > 0; {
		id, length := rest[0].VoucherID, 1
		for length < len(rest) && rest[length].VoucherID == id {
			length++
		}
		if keyNumbers[id] == "" {
			indexes = append(indexes, indexPrefix+id)
			conditions = append(conditions, batch.After[id].String())
			keyNumbers[id] = strconv.Itoa(len(indexes) + 2)
		}
		runs = append(runs, keyNumbers[id], strconv.Itoa(length))
		for i := range length {
			runs = append(runs, string(rest[i].Data))
		}
		rest = rest[length:]
	}
	ids, err := l.runIndexed(ctx, appendScript, indexes, append(conditions, runs...))
	// Something else has the key of a voucher's index. The script meets that before it writes.
	if err != nil && strings.Contains(err.Error(), "WRONGTYPE") {
		return nil, fmt.Errorf("%w: %w", eventstore.ErrRefused, err)
	}
	if err != nil {
		return nil, err
	}
	positions := make([]eventstore.Position, len(ids))
	for i, id := range ids {
		if positions[i], err = eventstore.ParsePosition(id); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

func (l *log) Head(ctx context.Context, voucherID string) (eventstore.Record, error) {
	reply, err := l.runIndexed(ctx, headScript, []string{indexPrefix + voucherID}, nil)
	if err != nil || len(reply) == 0 {
		return eventstore.Record{}, err
	}
	return l.parseMessage(redis.XMessage{ID: reply[0], Values: map[string]any{eventField: reply[1]}})
}

// catchUp indexes one page of the messages that were added by hand, by a barrier or by a restore.
func (l *log) catchUp(ctx context.Context) error {
	indexed, err := l.client.HGet(ctx, metaKey, "indexed").Result()
	if errors.Is(err, redis.Nil) {
		indexed = "0-0"
	} else if err != nil {
		return err
	}
	messages, err := l.client.XRangeN(ctx, eventsKey, "("+indexed, "+", eventstore.MaxBatch).Result()
	if err != nil || len(messages) == 0 {
		return err
	}
	keys, args := []string{eventsKey, metaKey}, []string{indexed, messages[len(messages)-1].ID}
	for rest := messages; len(rest) > 0; {
		id, length := ownerOf(rest[0]), 1
		for length < len(rest) && ownerOf(rest[length]) == id {
			length++
		}
		if id != "" {
			keys = append(keys, indexPrefix+id)
			args = append(args, rest[0].ID, rest[length-1].ID, strconv.Itoa(length))
		}
		rest = rest[length:]
	}
	return catchUpScript.Run(ctx, l.client, keys, args).Err()
}

// ownerOf returns the voucher in whose index a message belongs, or "". An unreadable event has an owner
// too, so that the readers of its voucher meet it and stop.
func ownerOf(message redis.XMessage) string {
	data, _ := message.Values[eventField].(string)
	event, _ := eventstore.Decode([]byte(data))
	if domain.CheckVoucherID("id", event.VoucherID) != nil {
		return ""
	}
	return event.VoucherID
}

func (l *log) Vouchers(ctx context.Context) ([]string, error) {
	if _, err := l.Head(ctx, "-"); err != nil { // Any call brings the indexes up to date.
		return nil, err
	}
	var ids []string
	// The meta hash also names an index that has been deleted.
	fields := l.client.HScan(ctx, metaKey, 0, indexPrefix+"*", 1000).Iterator()
	for fieldOrValue := range fields.Vals(ctx) {
		if id, isIndex := strings.CutPrefix(fieldOrValue, indexPrefix); isIndex {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), fields.Err()
}
