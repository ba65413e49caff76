package redisscripts

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
)

// entriesTable maps a user's id to their latest entry.
var entriesTable = &table{
	name:  "entries",
	keyOf: func(s subject) string { return s.entrant },
	keys: func(sale *domain.Sale, visit func(string)) {
		for userID := range sale.Entries {
			visit(userID)
		}
	},
	write: func(c *codec, sale *domain.Sale, key string) {
		if entry := sale.Entries[key]; entry != nil {
			c.entry(entry)
		}
	},
	read: func(c *codec, sale *domain.Sale, key string) {
		entry := &domain.Entry{UserID: key}
		c.entry(entry)
		sale.Entries[key] = entry
	},
	orderOf:    func(key, value string) domain.ID { return parseEntry(key, value).OrderID },
	findsOrder: func(c *domain.Command) bool { return c.Action == domain.Enter },
}

// unplaced is the place of a ticket in a draw until [Gate.WritePlaces] has reached it.
const unplaced = "0"

// queueTable maps the id of each user who waits to their [domain.Entry.Place].
var queueTable = &table{
	name:  "queue-sorted",
	keyOf: func(s subject) string { return s.entrant },
	keys: func(sale *domain.Sale, visit func(string)) {
		for userID, entry := range sale.Entries {
			if entry.Status == domain.Waiting {
				visit(userID)
			}
		}
	},
	write: func(c *codec, sale *domain.Sale, key string) {
		switch entry := sale.Entries[key]; {
		case entry == nil || entry.Status != domain.Waiting:
		case entry.Place == 0:
			c.text(new(unplaced))
		default:
			c.version(&entry.Place)
		}
	},
	read: func(c *codec, sale *domain.Sale, key string) {
		if entry := sale.Entries[key]; entry != nil {
			c.number(&entry.Place)
		} else {
			c.damaged = true
		}
	},
}

// parseEntry gives an entry that cannot be read the version zero.
func parseEntry(userID, value string) domain.Entry {
	entry, record := domain.Entry{UserID: userID}, codec{rest: value}
	record.entry(&entry)
	if record.damaged {
		return domain.Entry{UserID: userID}
	}
	return entry
}

// Entries visits each buyer's latest entry, those in the outbox too, in no order and some perhaps
// twice. They lack their places. One that cannot be read comes with its buyer alone.
func (g *Gate) Entries(ctx context.Context, voucherID string, visit func(domain.Entry)) error {
	return g.scan(ctx, entriesTable, key(voucherID, entriesTable.name), func(userID, value string) { visit(parseEntry(userID, value)) })
}

// FirstWaiting returns up to count buyers from the front of the list, and stops at one who has no place yet. It is
// a hint: the gate may be missing or stale, and the rule for serving has the last word.
func (g *Gate) FirstWaiting(ctx context.Context, voucherID string, count int) (userIDs []string, err error) {
	members, err := g.client.ZRangeWithScores(ctx, key(voucherID, queueTable.name), 0, int64(count)-1).Result()
	if redis.HasErrorPrefix(err, "WRONGTYPE") { // The next command has the gate reloaded.
		return nil, nil
	}
	for _, member := range members {
		userID, _ := member.Member.(string)
		if member.Score == 0 {
			break
		}
		userIDs = append(userIDs, userID)
	}
	return userIDs, err
}

// LackingPlaces returns those of the vouchers in whose gate somebody waits for a place in a draw.
func (g *Gate) LackingPlaces(ctx context.Context, voucherIDs []string) (lacking []string, err error) {
	pipe := g.client.Pipeline()
	counts := make([]*redis.IntCmd, len(voucherIDs))
	for i, id := range voucherIDs {
		counts[i] = pipe.ZCount(ctx, key(id, queueTable.name), unplaced, unplaced)
	}
	if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, err
	}
	for i, id := range voucherIDs {
		if counts[i].Val() > 0 {
			lacking = append(lacking, id)
		}
	}
	return lacking, nil
}

var rankingScript = script("ranking.lua")

// placesPerCall keeps each call short enough not to hold up other vouchers.
const placesPerCall = 1000

// WritePlaces puts the list into the order of a draw that the log has. ranked has the buyers of all
// its tickets, the best first. Those are written first, and can be served while the others follow.
//
// This is the one write to a gate's tables that no event makes, since half a million places do not
// fit into one script. It only writes what a reload would, so it can run twice, or stop anywhere.
func (g *Gate) WritePlaces(ctx context.Context, voucherID, randomness string, ranked []string) error {
	for ahead := 0; ahead < len(ranked); ahead += placesPerCall {
		// A refusal is no error. Either the gate is reloaded, which writes all places, or LackingPlaces reports it
		// again.
		if written, err := g.writeSomePlaces(ctx, voucherID, randomness, ranked, ahead); !written {
			return err
		}
	}
	return nil
}

func (g *Gate) writeSomePlaces(ctx context.Context, voucherID, randomness string, ranked []string, ahead int) (written bool, err error) {
	args := []string{randomness, decimal(ahead), decimal(domain.PlaceInDraw(ahead, len(ranked)))}
	args = append(args, ranked[ahead:min(ahead+placesPerCall, len(ranked))]...)
	written, err = rankingScript.Run(ctx, g.client, []string{key(voucherID, "gate"), key(voucherID, queueTable.name)}, args).Bool()
	if err != nil {
		return false, fmt.Errorf("write the places of the draw: %w", err)
	}
	return written, nil
}
