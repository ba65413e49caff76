package redisscripts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
)

var (
	decideScript  = script("gate.lua", "rules.lua", "rate.lua", "decide.lua")
	confirmScript = script("gate.lua", "confirm.lua")
)

// Rate allows each buyer so many orders on one voucher in a window. The zero value allows any.
type Rate struct {
	Requests int
	Window   time.Duration
}

// Call is one batch of commands for one voucher.
type Call struct {
	VoucherID string
	// Commands are at most [eventstore.MaxBatch]. View is not among them: set WantTerms.
	Commands []Command
	// Caller names the holder of the append lease, which lasts for Lease. Zero asks for none.
	Caller    string
	Lease     time.Duration
	Rate      Rate
	WantTerms bool
}

// Command is a command, and whether it has been sent before and so costs no rate.
type Command struct {
	*domain.Command
	Again bool
}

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

// Decide runs a batch. After an error the commands may or may not have been decided.
func (g *Gate) Decide(ctx context.Context, call *Call) (*Round, error) {
	wantTerms := "0"
	if call.WantTerms {
		wantTerms = "1"
	}
	args := append(make([]string, 0, 5+5*len(call.Commands)),
		call.Caller, decimal(call.Lease.Milliseconds()), decimal(call.Rate.Requests), decimal(call.Rate.Window.Milliseconds()), wantTerms)
	for _, command := range call.Commands {
		args = appendCommand(args, command)
	}
	keys := gateKeys(call.VoucherID, "rate:0", "rate:1", "refusals")
	reply, err := decideScript.Run(ctx, g.client, keys, args).StringSlice()
	// How Redis and miniredis say that the rules have met a value which they cannot read.
	if redis.HasErrorPrefix(err, "user_script:") || redis.HasErrorPrefix(err, "Error compiling script") {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, err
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

func appendCommand(args []string, c Command) []string {
	var subject, who string
	switch c.Action {
	case domain.Create, domain.Change:
		subject = decimal(c.TermsVersion)
		who = strings.Join(decidingTerms(c.Terms), "\t") + "\t" + string(eventstore.EncodeTerms(c.Terms))
	case domain.Place:
		if who = c.UserID; c.Again {
			subject = "again"
		}
	default:
		subject, who = c.OrderID.String(), c.UserID
	}
	return append(args, string(c.Action), c.ID.String(), subject, who, c.Note)
}

func (r *Round) parse(call *Call, reply []string) (err error) {
	if r.Mark, err = parseMark(reply[1]); err != nil {
		return err
	}
	header := fields{rest: reply[2] + "\t" + reply[3]}
	r.Version, r.Now = header.number(), domain.Time(header.number())
	if call.WantTerms && r.Mark.Version > 0 {
		if r.Terms, err = eventstore.DecodeTerms([]byte(reply[4])); err != nil {
			return ErrDamaged
		}
	}
	r.receipts, r.Receipt = reply[5], reply[6]
	if reply[7] != "" {
		r.Answers = make([]domain.Answer, 0, len(call.Commands))
		for line := range strings.SplitSeq(reply[7], "\n") {
			f := fields{rest: line}
			if r.Answers = append(r.Answers, f.answer(call.VoucherID, r.Now)); f.damaged {
				return ErrDamaged
			}
		}
		if len(r.Answers) != len(call.Commands) {
			return fmt.Errorf("%w: %d answers to %d commands", ErrDamaged, len(r.Answers), len(call.Commands))
		}
	}
	r.Outbox, err = parseChunks(call.VoucherID, reply[8:])
	return err
}

func (f *fields) answer(voucherID string, now domain.Time) domain.Answer {
	answer := domain.Answer{Outcome: domain.Outcome(f.text()), DependsOn: f.number(), Now: now}
	switch detail := f.number(); {
	case answer.Outcome == domain.RateLimited:
		answer.RetryAfter = time.Duration(detail) * time.Microsecond
	case f.rest == "":
		answer.Order.ID = domain.ID(detail)
	default:
		answer.Order = f.order(voucherID, domain.ID(detail))
	}
	return answer
}

// Confirm moves the mark from one that Decide or Inspect returned, past chunks that the log holds.
// It reports false if the mark has moved or the outbox no longer starts with those chunks.
func (g *Gate) Confirm(ctx context.Context, voucherID string, from, to Mark, chunks []Chunk) (bool, error) {
	var terms []byte
	var receipts strings.Builder
	args := make([]string, 5, 5+len(chunks))
	for i := range chunks {
		for j := range chunks[i].Events {
			if event := &chunks[i].Events[j]; event.Terms != nil {
				terms = eventstore.EncodeTerms(event.Terms)
			}
		}
		receipts.WriteString(chunks[i].receipt() + " ")
		args = append(args, chunks[i].stored)
	}
	copy(args, []string{from.stored, to.encode(), decimal(to.Version), string(terms), receipts.String()})
	return confirmScript.Run(ctx, g.client, gateKeys(voucherID), args).Bool()
}
