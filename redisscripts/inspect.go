package redisscripts

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
)

var inspectScript = script("clock.lua", "gate.lua", "inspect.lua")

// Snapshot is a gate as it is, however wrong that may be.
type Snapshot struct {
	State  State
	Reason string
	// Whole says that every key has its stored count and can be read, and that the terms and counts
	// which decide follow from the mark and the outbox. A Summary is whole without its records.
	Whole bool

	// Mark and Terms are the committed state.
	Mark  Mark
	Terms *domain.Terms
	// EarlierMark and EarlierTerms are the same in the gate that an earlier release has left or is
	// still selling from. They are a witness of the log like any other.
	EarlierMark  domain.Mark
	EarlierTerms *domain.Terms

	// Version, Remaining and Orders include the outbox.
	Version   int64
	Remaining domain.Count
	Orders    int64
	Outbox    []Chunk
	Now       domain.Time
}

var inspectedFields = append(slices.Sorted(maps.Keys(voucherFields(&domain.Voucher{}))), "mark", "terms")

// Inspect reads a gate and changes nothing.
func (g *Gate) Inspect(ctx context.Context, voucherID string) (*Snapshot, error) {
	reply, err := inspectScript.Run(ctx, g.client, gateKeys(voucherID), gateArgs(inspectedFields...)).StringSlice()
	if err != nil {
		return nil, err
	}
	const firstField = 6
	earlierMark, _ := parseMark(reply[4]) // An unreadable mark counts as none.
	s := &Snapshot{State: State(reply[0]), Reason: reply[1], EarlierMark: earlierMark.Mark, EarlierTerms: termsOrNil(reply[5])}
	clock := codec{rest: reply[3]}
	clock.time(&s.Now)
	if s.State == Missing {
		return s, nil
	}
	fields := map[string]string{}
	for i, name := range inspectedFields {
		fields[name] = reply[firstField+i]
	}
	numbers := codec{rest: strings.Join([]string{fields["version"], fields["remaining"], fields["orders"]}, "\t")}
	numbers.number(&s.Version)
	numbers.number((*int64)(&s.Remaining))
	numbers.number(&s.Orders)

	var markErr, outboxErr error
	s.Mark, markErr = parseMark(fields["mark"])
	s.Outbox, outboxErr = parseChunks(voucherID, reply[firstField+len(inspectedFields):])
	s.Terms = termsOrNil(fields["terms"])
	s.Whole = reply[2] == "1" && markErr == nil && outboxErr == nil && s.explains(fields)
	return s, nil
}

func termsOrNil(text string) *domain.Terms {
	terms, err := eventstore.DecodeTerms([]byte(text))
	if err != nil {
		return nil
	}
	return terms
}

// explains says whether the mark and the outbox lead to the fields that decide.
func (s *Snapshot) explains(fields map[string]string) bool {
	voucher := domain.Voucher{Tally: s.Mark.Tally}
	if s.Terms != nil {
		voucher.Terms = *s.Terms
	}
	for _, chunk := range s.Outbox {
		for i := range chunk.Events {
			if voucher.Apply(&chunk.Events[i]) != nil {
				return false
			}
		}
	}
	for name, want := range voucherFields(&voucher) {
		if fields[name] != want {
			return false
		}
	}
	return true
}

// Refusals counts the refused orders of all instances by outcome, since Redis last forgot them.
func (g *Gate) Refusals(ctx context.Context, voucherID string) (map[domain.Outcome]int64, error) {
	stored, err := g.client.HGetAll(ctx, sharedKey(voucherID, "refusals")).Result()
	counts := make(map[domain.Outcome]int64, len(stored))
	for outcome, count := range stored {
		counts[domain.Outcome(outcome)], _ = strconv.ParseInt(count, 10, 64)
	}
	return counts, err
}

// Marks returns the last committed event of every voucher that has a gate, in whichever layout has
// come further. It scans all of Redis.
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
		if snapshot.EarlierMark.Version > snapshot.Mark.Version {
			marks[id] = snapshot.EarlierMark
		}
	}
	return marks, nil
}
