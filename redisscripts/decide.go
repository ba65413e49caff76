package redisscripts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"voucherd/domain"
)

// Rate allows each buyer so many orders and entries on one voucher in a window. The zero value allows any.
type Rate struct {
	Requests int
	Window   time.Duration
}

// Call is one batch of commands for one voucher.
type Call struct {
	VoucherID string
	// Commands has at most [eventstore.MaxBatch] commands. Their [Command.MostEvents] add up to no more than that,
	// since one append has to take them all. To read the voucher, set WantTerms instead of sending a View.
	Commands []Command
	// Caller names the holder of the append lease, which lasts for Lease. Zero asks for none.
	Caller    string
	Lease     time.Duration
	Rate      Rate
	WantTerms bool
	// Clock, if set, is the caller's. A gate whose own is far from it fails with a [ClockError].
	Clock func() time.Time
}

// Command is a domain command with what the gate must know of its earlier attempts.
type Command struct {
	*domain.Command
	// Again says that the rate limit has counted the command already.
	Again bool
	// WasReferred says that an earlier attempt had the outcome [Referred].
	WasReferred bool
}

// MostEvents is the most events that the command can cause: none for a read, two for an order that Go
// decides, which may be paid at once, and otherwise one.
func (c Command) MostEvents() int {
	switch {
	case c.Action == domain.View, c.Action == domain.ReadOrder, c.Action == domain.ReadEntry:
		return 0
	case c.WasReferred, c.Action == domain.Serve:
		return 2
	default:
		return 1
	}
}

// isOrder says that place.lua decides the command.
func (c Command) isOrder() bool  { return c.Action == domain.Place && !c.WasReferred }
func (c Command) mayWrite() bool { return c.MostEvents() > 0 }

// Conflict is the outcome of a command whose records moved while it was being decided. It has had
// no effect, and must be sent again. Only [Gate.Attempt] gives it.
const Conflict domain.Outcome = "conflict"

// Referred is the outcome of an order that has passed the pre-check, and that Go has to decide, as
// for a free voucher. It has had no effect, and must be sent again with WasReferred. Only
// [Gate.Attempt] gives it.
const Referred domain.Outcome = "referred"

// Attempt runs a batch in one atomic step: the orders last, and all other commands before them. All answers hold
// at the round's version. After an error the commands may or may not have been decided.
func (g *Gate) Attempt(ctx context.Context, call *Call) (*Round, error) {
	orders := make([]Command, 0, len(call.Commands))
	var others proposer
	for _, command := range call.Commands {
		if command.isOrder() {
			orders = append(orders, command)
		} else {
			others.add(command)
		}
	}
	if len(others.commands) > 0 {
		onlyReads := !slices.ContainsFunc(call.Commands, Command.mayWrite)
		if onlyReads { // The reading is itself one atomic step.
			round, err := others.readAndDecide(ctx, g, call)
			if err == nil && round.State == Live {
				round.Answers = others.answersAsRead()
			}
			return round, err
		}
		round, err := others.readAndDecide(ctx, g, &Call{VoucherID: call.VoucherID, Clock: call.Clock})
		if err != nil || round.State != Live {
			return round, err
		}
	}
	round, err := g.runRound(ctx, call, work{proposals: others.proposals.args, orders: orders})
	if err != nil || round.answerLines == "" {
		return round, err
	}
	return round, round.collectAnswers(call, &others)
}

// collectAnswers puts the script's lines back into the order of the call's commands.
func (r *Round) collectAnswers(call *Call, others *proposer) (err error) {
	lines := strings.Split(r.answerLines, "\n")
	if len(lines) != len(call.Commands) {
		return fmt.Errorf("%w: %d answers to %d commands", ErrDamaged, len(lines), len(call.Commands))
	}
	nextOther, nextOrder := 0, len(others.commands)
	r.Answers = make([]domain.Answer, len(call.Commands))
	for i, command := range call.Commands {
		if command.isOrder() {
			r.Answers[i], err = r.parseOrderAnswer(lines[nextOrder], call.VoucherID)
			nextOrder++
		} else {
			r.Answers[i], err = others.answer(nextOther, lines[nextOther], r.Now)
			nextOther++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxConflicts bounds how often Decide tries one command.
const maxConflicts = 100

// Decide is for programs that do not want to handle conflicts. voucherd itself calls [Gate.Attempt].
//
// It runs a batch in the order of its commands, and gives neither Conflict nor Referred. A mixed batch takes several
// attempts, and the round is that of the last, with the last receipt. After an error, or a round
// without answers, some of its commands may have been decided.
func (g *Gate) Decide(ctx context.Context, call *Call) (*Round, error) {
	var answers []domain.Answer
	last := &Round{}
	for rest, conflicts := slices.Clone(call.Commands), 0; ; {
		part := *call
		part.Commands = firstPart(rest)
		if len(part.Commands) < len(rest) {
			part.Lease = 0
		}
		round, err := g.Attempt(ctx, &part)
		switch {
		case err != nil || round.State != Live || len(round.Answers) < len(part.Commands):
			return round, err
		case round.Version < last.Version:
			return nil, errors.New("the gate went back in time during the batch")
		}
		round.Receipt, last = cmp.Or(round.Receipt, last.Receipt), round

		// The commands after a conflict are sent again with it. Any command may safely run twice.
		decided := slices.IndexFunc(round.Answers, func(a domain.Answer) bool { return a.Outcome == Conflict || a.Outcome == Referred })
		if decided < 0 {
			decided = len(round.Answers)
		} else if round.Answers[decided].Outcome == Referred {
			rest[decided].WasReferred = true
		}
		answers, rest = append(answers, round.Answers[:decided]...), rest[decided:]
		if len(rest) == 0 {
			round.Answers = answers
			return round, nil
		}
		conflicts++
		if decided > 0 {
			conflicts = 0
		} else if conflicts == maxConflicts {
			return nil, fmt.Errorf("a command met a conflict %d times in a row", maxConflicts)
		}
	}
}

// firstPart is the longest start of a batch that one attempt runs in order: a run of orders, a run
// of commands on distinct orders, or any one other command.
func firstPart(commands []Command) []Command {
	seen := map[domain.ID]bool{}
	for i, c := range commands {
		first := commands[0]
		bothOrders := first.isOrder() && c.isOrder()
		bothSteps := first.OrderID != 0 && c.OrderID != 0 && !first.isOrder() && !c.isOrder() && !seen[c.OrderID]
		if i > 0 && !bothOrders && !bothSteps {
			return commands[:i]
		}
		seen[c.OrderID] = true
	}
	return commands
}
