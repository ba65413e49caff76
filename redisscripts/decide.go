package redisscripts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"voucherd/domain"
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

func (c Command) isOrder() bool  { return c.Action == domain.Place }
func (c Command) mayWrite() bool { return c.Action != domain.ReadOrder }

// Conflict is the outcome of a command whose records moved while it was being decided. It has had
// no effect, and must be sent again. Only [Gate.Attempt] gives it.
const Conflict domain.Outcome = "conflict"

// Attempt runs a batch in one atomic step: first the commands that are no orders, then the orders.
// All answers hold at the round's version. After an error the commands may or may not have been
// decided.
func (g *Gate) Attempt(ctx context.Context, call *Call) (*Round, error) {
	orders := make([]Command, 0, len(call.Commands))
	var proposers []*proposer
	for _, command := range call.Commands {
		if command.isOrder() {
			orders = append(orders, command)
		} else {
			proposers = append(proposers, newProposer(command.Command))
		}
	}
	if len(proposers) > 0 && !slices.ContainsFunc(call.Commands, Command.mayWrite) {
		return g.answerReads(ctx, call, proposers)
	}

	var request scriptRequest
	var read *reading
	if len(proposers) > 0 {
		round, decidedOn, err := g.readAndDecide(ctx, &Call{VoucherID: call.VoucherID}, proposers)
		if err != nil || round.State != Live {
			return round, err
		}
		read = decidedOn
	}
	for _, p := range proposers {
		proposal, err := p.proposal(read)
		if err != nil {
			return nil, err
		}
		request.Proposals = append(request.Proposals, proposal)
	}
	round, err := g.runRound(ctx, call, &request, orders)
	if err != nil || round.answerLines == "" {
		return round, err
	}
	return round, round.collectAnswers(call, proposers, read)
}

// answerReads needs no second call, since the reading is itself one atomic step.
func (g *Gate) answerReads(ctx context.Context, call *Call, proposers []*proposer) (*Round, error) {
	round, _, err := g.readAndDecide(ctx, call, proposers)
	if err != nil || round.State != Live {
		return round, err
	}
	for _, p := range proposers {
		round.Answers = append(round.Answers, p.decision.Answer)
	}
	return round, nil
}

// readAndDecide decides all commands on one reading. It reads again as long as a decision turns out
// to need more records.
func (g *Gate) readAndDecide(ctx context.Context, call *Call, proposers []*proposer) (*Round, *reading, error) {
	for {
		var wanted []recordID
		for _, p := range proposers {
			wanted = append(wanted, p.needs...)
		}
		round, read, err := g.read(ctx, call, wanted)
		if err != nil || round.State != Live {
			return round, nil, err
		}
		complete := true
		for _, p := range proposers {
			if err := p.decide(read); err != nil {
				return nil, nil, err
			}
			if p.needMore() {
				complete = false
			}
		}
		if complete {
			return round, read, nil
		}
	}
}

// collectAnswers puts the script's lines back into the order of the call's commands.
func (r *Round) collectAnswers(call *Call, proposers []*proposer, read *reading) (err error) {
	lines := strings.Split(r.answerLines, "\n")
	if len(lines) != len(call.Commands) {
		return fmt.Errorf("%w: %d answers to %d commands", ErrDamaged, len(lines), len(call.Commands))
	}
	proposalLines, orderLines := lines[:len(proposers)], lines[len(proposers):]
	r.Answers = make([]domain.Answer, len(call.Commands))
	for i, command := range call.Commands {
		if command.isOrder() {
			r.Answers[i], err = parseOrderAnswer(orderLines[0], call.VoucherID, r.Now)
			orderLines = orderLines[1:]
		} else {
			r.Answers[i], err = proposers[0].answer(read, proposalLines[0], r.Now)
			proposers, proposalLines = proposers[1:], proposalLines[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxConflicts bounds how often Decide tries one command.
const maxConflicts = 100

// Decide runs a batch in the order of its commands, and gives no Conflict. It makes an Attempt for
// each command that is no order, and the round is that of the last, with the last receipt. After an
// error, or a round without answers, the commands may or may not have been decided.
func (g *Gate) Decide(ctx context.Context, call *Call) (*Round, error) {
	var answers []domain.Answer
	last := &Round{}
	for rest, first := call.Commands, true; first || len(rest) > 0; first = false {
		part := *call
		part.Commands, rest = splitAtProposal(rest)
		round, err := g.attemptUntilDecided(ctx, &part)
		switch {
		case err != nil || len(round.Answers) < len(part.Commands) || round.State != Live:
			return round, err
		case round.Version < last.Version:
			return nil, errors.New("the gate went back in time during the batch")
		case round.Receipt == "":
			round.Receipt = last.Receipt
		}
		answers, last = append(answers, round.Answers...), round
	}
	last.Answers = answers
	return last, nil
}

// splitAtProposal cuts off a run of orders, or one other command.
func splitAtProposal(commands []Command) (part, rest []Command) {
	end := slices.IndexFunc(commands, func(c Command) bool { return !c.isOrder() })
	if end < 0 {
		return commands, nil
	}
	end = max(end, 1)
	return commands[:end], commands[end:]
}

func (g *Gate) attemptUntilDecided(ctx context.Context, call *Call) (*Round, error) {
	for range maxConflicts {
		round, err := g.Attempt(ctx, call)
		if err != nil || len(round.Answers) == 0 || round.Answers[0].Outcome != Conflict {
			return round, err
		}
	}
	return nil, fmt.Errorf("a command met a conflict %d times in a row", maxConflicts)
}
