package redisscripts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"voucherd/domain"
	"voucherd/eventstore"
)

var decideScript = script("clock.lua", "gate.lua", "cache.lua", "place.lua", "propose.lua", "rate.lua", "decide.lua")

// Round is the result of a Call. Unless State is Live, nothing was decided.
type Round struct {
	State State
	// Reason says why the voucher is halted.
	Reason string

	Mark Mark
	// Terms are those at the mark, if they were asked for and the voucher exists there.
	Terms *domain.Terms
	// Version is the gate's latest, past the mark's by the events in the outbox.
	Version int64
	Now     domain.Time

	// Answers has one for each command, or none when the outbox is full.
	Answers []domain.Answer
	// Receipt names this call's chunk, if it has one. See [Round.Committed].
	Receipt string
	// Outbox is the first chunks of the outbox, if the caller holds the append lease.
	Outbox []Chunk

	receipts string
	// valueLines and answerLines are as decide.lua gives them.
	valueLines, answerLines string
	// orderTerms has only the terms that complete an order.
	orderTerms domain.Terms
}

// Committed says whether the chunk of an earlier call has lately been confirmed. Unlike a version
// number, a receipt cannot be given to another chunk by a Redis that went back in time.
func (r *Round) Committed(receipt string) bool {
	return strings.Contains(" "+r.receipts, " "+receipt+" ")
}

// InOutbox says whether the chunk of an earlier call is among those that this round has to append.
func (r *Round) InOutbox(receipt string) bool {
	return slices.ContainsFunc(r.Outbox, func(chunk Chunk) bool { return chunk.receipt() == receipt })
}

// work is what one run of decide.lua is asked to do.
type work struct {
	read      *readRequest
	proposals []string
	orders    []Command
}

// runRound is one run of decide.lua. It takes all but the commands from the call.
func (g *Gate) runRound(ctx context.Context, call *Call, w work) (*Round, error) {
	var readText []byte
	if w.read != nil {
		readText, _ = json.Marshal(w.read) // No field of a request can fail to encode.
	}
	wantTerms := "0"
	if call.WantTerms {
		wantTerms = "1"
	}
	check := startClockCheck(call.Clock)
	args := gateArgs(call.Caller, decimal(call.Lease.Milliseconds()), decimal(call.Rate.Requests), decimal(call.Rate.Window.Milliseconds()),
		wantTerms, string(readText), check.argument(), decimal(len(w.proposals)))
	args = append(slices.Grow(args, len(w.proposals)+6*len(w.orders)), w.proposals...)
	for _, order := range w.orders {
		args = appendOrder(args, order)
	}
	keys := gateKeys(call.VoucherID, sharedKeys(call.VoucherID, "rate:0", "rate:1", "refusals")...)
	reply, err := decideScript.Run(ctx, sendingOnce(g.client), keys, args).StringSlice()
	if err != nil && metUnreadableValue(err) {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, check.explain(err)
	}
	round := &Round{State: State(reply[0])}
	if round.State == Halted {
		round.Reason = reply[1]
	}
	if round.State != Live {
		return round, nil
	}
	return round, round.parse(call, reply)
}

func appendOrder(args []string, c Command) []string {
	again := ""
	if c.Again {
		again = "again"
	}
	event := domain.Event{Type: domain.VoucherOrdered, CommandID: c.ID, Actor: c.Actor, OrderID: c.ID, UserID: c.UserID, IdempotencyKey: c.Note}
	return append(args, c.ID.String(), again, c.UserID, c.Note, openDraftOf(event), string(c.Groups))
}

func (r *Round) parse(call *Call, reply []string) (err error) {
	if r.Mark, err = parseMark(reply[1]); err != nil {
		return err
	}
	numbers := codec{rest: reply[2] + "\t" + reply[3]}
	numbers.number(&r.Version)
	numbers.time(&r.Now)
	if call.WantTerms && r.Mark.Version > 0 {
		if r.Terms, err = eventstore.DecodeTerms([]byte(reply[4])); err != nil {
			return ErrDamaged
		}
	}
	r.receipts, r.Receipt, r.valueLines, r.answerLines = reply[5], reply[6], reply[7], reply[8]
	orderTerms := codec{rest: reply[9]}
	orderTerms.orderTerms(&r.orderTerms)
	r.Outbox, err = parseChunks(call.VoucherID, reply[10:])
	return cmp.Or(err, orderTerms.err())
}

// parseOrderAnswer reads a line of place.lua.
func (r *Round) parseOrderAnswer(line, voucherID string) (domain.Answer, error) {
	fields := codec{rest: line}
	answer := domain.Answer{Outcome: domain.Outcome(fields.next()), DependsOn: fields.nextNumber(), Now: r.Now}
	detail := fields.nextNumber()
	switch {
	case answer.Outcome == domain.RateLimited, answer.Outcome == domain.NotStarted:
		answer.RetryAfter = waitOf(detail)
	case fields.rest == "":
		answer.Order.ID = domain.ID(detail)
	default:
		answer.Order.ID, answer.Order.VoucherID = domain.ID(detail), voucherID
		fields.order(&answer.Order)
		r.orderTerms.Complete(&answer.Order)
	}
	return answer, fields.err()
}

// waitOf stops at a year, since a sale may begin later than a Duration can say.
func waitOf(microseconds int64) time.Duration {
	const year = 365 * 24 * time.Hour
	return time.Duration(min(microseconds, year.Microseconds())) * time.Microsecond
}
