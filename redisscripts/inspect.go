package redisscripts

import (
	"context"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
)

var (
	inspectScript = script("gate.lua", "inspect.lua")
	flagScript    = script("gate.lua", "flag.lua")
)

// Snapshot is a gate as it is, however wrong that may be.
type Snapshot struct {
	State  State
	Reason string
	// Whole says that every key has its stored count and can be read, and that the terms which
	// decide are the ones on record.
	Whole bool

	// Mark and Terms are the committed state.
	Mark  Mark
	Terms *domain.Terms

	// Version, Remaining and Orders include the outbox.
	Version   int64
	Remaining domain.Count
	Orders    int64
	Outbox    []Chunk
	Now       domain.Time
}

// Inspect reads a gate and changes nothing.
func (g *Gate) Inspect(ctx context.Context, voucherID string) (*Snapshot, error) {
	reply, err := inspectScript.Run(ctx, g.client, gateKeys(voucherID)).StringSlice()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{State: State(reply[0])}
	if s.State == Missing {
		return s, nil
	}
	numbers := fields{rest: strings.Join([]string{reply[5], reply[6], reply[7], reply[9]}, "\t")}
	s.Reason, s.Version, s.Remaining = reply[1], numbers.number(), domain.Count(numbers.number())
	s.Orders, s.Now = numbers.number(), domain.Time(numbers.number())

	var markErr, outboxErr error
	s.Mark, markErr = parseMark(reply[2])
	s.Outbox, outboxErr = parseChunks(voucherID, reply[10:])
	if terms, err := eventstore.DecodeTerms([]byte(reply[3])); err == nil {
		s.Terms = terms
	}
	s.Whole = reply[4] == "1" && markErr == nil && outboxErr == nil && numbers.err() == nil && s.decidesBy(reply[8])
	return s, nil
}

func (s *Snapshot) decidesBy(deciding string) bool {
	terms := s.Terms
	for _, chunk := range s.Outbox {
		for i := range chunk.Events {
			if chunk.Events[i].Terms != nil {
				terms = chunk.Events[i].Terms
			}
		}
	}
	if terms == nil {
		return s.Version == 0
	}
	// Far times lose digits in Lua, so compare as Lua does.
	got := strings.Split(deciding, "\t")
	for i, want := range decidingTerms(terms) {
		a, errA := strconv.ParseFloat(got[i], 64)
		b, errB := strconv.ParseFloat(want, 64)
		if got[i] != want && (i == 0 || errA != nil || errB != nil || a != b) {
			return false
		}
	}
	return true
}

// FlagStale stops a gate from deciding until it is reloaded, if it still has the given mark.
func (g *Gate) FlagStale(ctx context.Context, voucherID string, seen Mark) (bool, error) {
	return flagScript.Run(ctx, g.client, gateKeys(voucherID), string(Stale), seen.stored).Bool()
}

// Invalidate is FlagStale whatever the mark.
func (g *Gate) Invalidate(ctx context.Context, voucherID string) error {
	return flagScript.Run(ctx, g.client, gateKeys(voucherID), string(Stale), "*").Err()
}

// Halt stops a voucher until [Gate.Install] is told to replace the halted gate.
func (g *Gate) Halt(ctx context.Context, voucherID, reason string) error {
	return flagScript.Run(ctx, g.client, gateKeys(voucherID), string(Halted), reason).Err()
}

// Orders visits the gate's orders, those in the outbox too, in no order and some perhaps twice.
// One that cannot be read comes with its id alone.
func (g *Gate) Orders(ctx context.Context, voucherID string, visit func(domain.Order)) error {
	return g.scanHash(ctx, key(voucherID, "orders"), func(field, value string) {
		id, _ := domain.ParseID(field)
		f := fields{rest: value}
		order := f.order(voucherID, id)
		if f.damaged {
			order = domain.Order{ID: id, VoucherID: voucherID}
		}
		visit(order)
	})
}

// Keys visits each idempotency key with its order.
func (g *Gate) Keys(ctx context.Context, voucherID string, visit func(domain.BuyerKey, domain.ID)) error {
	return g.scanHash(ctx, key(voucherID, "keys"), func(field, value string) {
		if userID, key, _ := strings.Cut(field, "\t"); userID != "" {
			id, _ := domain.ParseID(value)
			visit(domain.BuyerKey{UserID: userID, Key: key}, id)
		}
	})
}

// Buyers visits the gate's count for each buyer who holds a unit.
func (g *Gate) Buyers(ctx context.Context, voucherID string, visit func(userID string, buyer domain.Buyer)) error {
	return g.scanHash(ctx, key(voucherID, "buyers"), func(userID, value string) {
		f := fields{rest: value}
		visit(userID, domain.Buyer{Held: f.number(), Latest: domain.ID(f.number()), LatestVersion: f.number()})
	})
}

func (g *Gate) scanHash(ctx context.Context, hash string, visit func(field, value string)) error {
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var pairs []string
		var err error
		if pairs, cursor, err = g.client.HScan(ctx, hash, cursor, "", 2000).Result(); err != nil {
			return err
		}
		for i := 0; i < len(pairs); i += 2 {
			visit(pairs[i], pairs[i+1])
		}
	}
	return nil
}

// Refusals counts the refused orders of all instances by outcome, since Redis last forgot them.
func (g *Gate) Refusals(ctx context.Context, voucherID string) (map[domain.Outcome]int64, error) {
	stored, err := g.client.HGetAll(ctx, key(voucherID, "refusals")).Result()
	counts := make(map[domain.Outcome]int64, len(stored))
	for outcome, count := range stored {
		counts[domain.Outcome(outcome)], _ = strconv.ParseInt(count, 10, 64)
	}
	return counts, err
}

// Marks returns the last committed event of every voucher that has a gate. It scans all of Redis.
func (g *Gate) Marks(ctx context.Context) (map[string]domain.Mark, error) {
	ids, err := g.Vouchers(ctx)
	if err != nil {
		return nil, err
	}
	marks := make(map[string]domain.Mark, len(ids))
	for _, id := range ids {
		snapshot, err := g.Inspect(ctx, id)
		if err != nil {
			return nil, err
		}
		marks[id] = snapshot.Mark.Mark
	}
	return marks, nil
}
