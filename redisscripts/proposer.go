package redisscripts

import (
	"context"
	"fmt"
	"slices"

	"voucherd/domain"
)

// proposer decides the commands of a batch that are no orders. It takes them from a reading to
// their proposals, and from the script's reply to their answers.
type proposer struct {
	commands []*domain.Command
	// needs has, for each command, the records that its decision rests on.
	needs [][]recordID

	read      *reading
	proposals proposals
	// answers hold at the moment of the reading.
	answers []domain.Answer
	// sale is filled anew for each command, since making one costs more than deciding.
	sale *domain.Sale
}

func (p *proposer) add(command *domain.Command) {
	var needs []recordID
	about := subjectOfCommand(command)
	for _, t := range tables {
		if key := t.keyOf(about); key != "" {
			needs = append(needs, recordID{t, key})
		}
	}
	p.commands, p.needs = append(p.commands, command), append(p.needs, needs)
}

// readAndDecide decides each command on the same reading. It reads again as long as a decision turns
// out to need more records. Unless the round is live, it has decided nothing.
func (p *proposer) readAndDecide(ctx context.Context, g *Gate, call *Call) (round *Round, err error) {
	p.sale = newPartialSale()
	for complete := false; !complete && err == nil; {
		round, p.read, err = g.read(ctx, call, slices.Concat(p.needs...))
		if err != nil || round.State != Live {
			break
		}
		complete, err = p.decideAll()
	}
	return round, err
}

func (p *proposer) decideAll() (complete bool, err error) {
	const argsOfAPayment = 7
	p.proposals = proposals{args: make([]string, 0, argsOfAPayment*len(p.commands))}
	p.answers = make([]domain.Answer, len(p.commands))
	complete = true
	for i := range p.commands {
		decision, err := p.decide(i, p.read)
		if err != nil {
			return false, err
		}
		if p.needMore(i) {
			complete = false
			continue
		}
		p.answers[i] = decision.Answer
		if err := p.proposals.add(p.read, p.needs[i], p.sale, &decision); err != nil {
			return false, err
		}
	}
	return complete, nil
}

// decide runs a command's rule on the records that it needs, and leaves the result in p.sale.
func (p *proposer) decide(i int, r *reading) (domain.Decision, error) {
	if err := r.fill(p.sale, p.needs[i]); err != nil {
		return domain.Decision{}, err
	}
	decision, err := p.sale.Propose(r.voucher.ID, p.commands[i], r.now)
	if err != nil {
		return decision, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return decision, nil
}

// needMore looks for records that the last decision has written without having read them, as when a
// cancellation frees a unit of the order's buyer.
func (p *proposer) needMore(i int) bool {
	before := len(p.needs[i])
	for _, t := range tables {
		t.keys(p.sale, func(key string) {
			if id := (recordID{t, key}); !slices.Contains(p.needs[i], id) {
				p.needs[i] = append(p.needs[i], id)
			}
		})
	}
	return len(p.needs[i]) > before
}

// answer reads a command's line from propose.lua. If the conditions held, the rule runs once more
// with the script's versions and time: it decides the same, and its answer has the true stamps.
func (p *proposer) answer(i int, line string, now domain.Time) (domain.Answer, error) {
	fields := codec{rest: line}
	if fields.next() == string(Conflict) {
		return domain.Answer{Outcome: Conflict, Now: now}, nil
	}
	stamped := *p.read
	stamped.now = now
	fields.number(&stamped.voucher.Version)
	fields.number(&stamped.takenVersion)
	if fields.damaged {
		return domain.Answer{}, ErrDamaged
	}
	decision, err := p.decide(i, &stamped)
	return decision.Answer, err
}
