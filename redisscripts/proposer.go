package redisscripts

import (
	"context"
	"fmt"
	"slices"

	"voucherd/domain"
)

// proposer decides all commands of a batch except its orders. It turns a reading into their proposals, and the
// script's reply into their answers.
type proposer struct {
	commands []Command
	// needs has, for each command, the records that its decision rests on.
	needs [][]recordID
	// entrants are the buyers whose positions in the list the commands may need.
	entrants []string

	read      *reading
	proposals proposals
	// decisions have the versions and the time of the reading.
	decisions []domain.Decision
	// ordersBefore has each command's order as it was read, or the zero Order.
	ordersBefore []domain.Order
	// sale is filled anew for each command, since making one costs more than deciding.
	sale *domain.Sale
}

func (p *proposer) add(command Command) {
	var needs []recordID
	about := subjectOfCommand(command.Command)
	for _, t := range tables {
		if key := t.keyOf(about); key != "" {
			needs = append(needs, recordID{t, key})
		}
	}
	if about.entrant != "" {
		p.entrants = append(p.entrants, about.entrant)
	}
	p.commands, p.needs = append(p.commands, command), append(p.needs, needs)
}

// readAndDecide decides all commands on one reading. It reads again as long as a decision turns
// out to need more records. Unless the round is live, it has decided nothing.
func (p *proposer) readAndDecide(ctx context.Context, g *Gate, call *Call) (round *Round, err error) {
	p.sale = newPartialSale()
	for complete := false; !complete && err == nil; {
		round, p.read, err = g.read(ctx, call, slices.Concat(p.needs...), p.entrants)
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
	p.decisions = make([]domain.Decision, len(p.commands))
	p.ordersBefore = make([]domain.Order, len(p.commands))
	complete = true
	for i := range p.commands {
		if p.needFoundOrder(i) {
			complete = false
			continue
		}
		if err := p.decide(i); err != nil {
			return false, err
		}
		if p.needMore(i) {
			complete = false
			continue
		}
		if err := p.proposals.add(p.read, p.commands[i], p.needs[i], p.sale, &p.decisions[i]); err != nil {
			return false, err
		}
	}
	return complete, nil
}

// decide runs a command's rule on the records that it needs, and leaves the result in p.sale.
func (p *proposer) decide(i int) (err error) {
	if err := p.read.fill(p.sale, p.needs[i]); err != nil {
		return err
	}
	for _, order := range p.sale.ByID { // A command needs one order at most.
		p.ordersBefore[i] = *order
	}
	command := p.commands[i].Command
	if p.read.isFirst(command.UserID) {
		p.sale.SetFirst(command.UserID)
	}
	if p.decisions[i], err = p.sale.Propose(p.read.voucher.ID, command, p.read.now); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if answer := &p.decisions[i].Answer; hasPosition(answer.Entry, &p.read.voucher) {
		answer.Position = p.read.positions[command.UserID]
	}
	return nil
}

// hasPosition is false before a draw, and after it until the entry's place has been written.
func hasPosition(entry *domain.Entry, voucher *domain.Voucher) bool {
	return entry != nil && entry.Status == domain.Waiting && entry.Place != 0 && !voucher.AwaitsDraw()
}

// needFoundOrder adds the order that a command's code, idempotency key or entry leads to, if that is
// not among its needs yet.
func (p *proposer) needFoundOrder(i int) bool {
	findsOrder := func(id recordID) bool {
		return id.table.findsOrder != nil && id.table.findsOrder(p.commands[i].Command)
	}
	if !slices.ContainsFunc(p.needs[i], findsOrder) {
		return false
	}
	for n, text := range p.read.recordsFor(p.needs[i]) {
		id := p.needs[i][n]
		if text == "" || !findsOrder(id) {
			continue
		}
		order := recordID{ordersTable, idKey(id.table.orderOf(id.key, text))}
		if order.key != "" && !slices.Contains(p.needs[i], order) {
			p.needs[i] = append(p.needs[i], order)
			return true
		}
	}
	return false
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

// answer reads a command's line from propose.lua, and gives its answer the script's stamps.
func (p *proposer) answer(i int, line string, now domain.Time) (domain.Answer, error) {
	fields := codec{rest: line}
	outcome := domain.Outcome(fields.next())
	if outcome != written {
		return domain.Answer{Outcome: outcome, RetryAfter: waitOf(fields.nextNumber()), Now: now}, fields.err()
	}
	versionBefore, reported := fields.nextNumber(), fields.nextNumber()
	decision := &p.decisions[i]
	answer := decision.Answer
	answer.Now = now
	if answer.Outcome == domain.NotStarted && p.commands[i].Action == domain.Enter {
		answer.RetryAfter = waitOf(int64(p.read.voucher.BeginsAt - now))
	}
	if versionDependedOn(decision) != "" {
		answer.DependsOn = max(answer.DependsOn, reported)
	}
	for n, event := range decision.Events {
		if event.PayBy != 0 {
			event.PayBy += now - event.At
		}
		event.Version, event.At = versionBefore+int64(n)+1, now
		answer.DependsOn = event.Version
		if event.OrderID != 0 {
			p.ordersBefore[i].Apply(&event)
			answer.Order = p.ordersBefore[i]
			p.read.voucher.Complete(&answer.Order)
		}
		if event.Ticket != "" {
			answer.Entry.Apply(&event)
		}
		if event.Type == domain.EntryMade && hasPosition(answer.Entry, &p.read.voucher) {
			answer.Position = reported
		}
	}
	return answer, fields.err()
}

// written begins the line of a proposal whose conditions have held.
const written = "written"

// answersAsRead are for commands that need no proposal.
func (p *proposer) answersAsRead() []domain.Answer {
	answers := make([]domain.Answer, len(p.decisions))
	for i := range answers {
		answers[i] = p.decisions[i].Answer
	}
	return answers
}
