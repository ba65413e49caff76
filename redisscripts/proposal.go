package redisscripts

import (
	"fmt"
	"slices"

	"voucherd/domain"
)

// proposal is a decision for propose.lua: conditions, and the effects that it has if all of them
// hold. No condition is on the voucher's version, so a payment does not collide with a rush of orders.
type proposal struct {
	// The terms are as they were read, and the gate's clock and the units sold are within bounds.
	TermsID   string      `json:"terms_id"`
	Earliest  int64       `json:"earliest"`
	Latest    int64       `json:"latest"`
	LeastSold int64       `json:"least_sold"`
	MostSold  int64       `json:"most_sold"`
	Records   []recordUse `json:"records"`

	Events []eventEffect `json:"events,omitempty"`
}

// recordUse is a record that the decision has read. The empty text stands for an absent one.
type recordUse struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	Was   string `json:"was"`
	// Becomes is nil if the record stays as it is.
	Becomes *string `json:"becomes,omitempty"`
}

// eventEffect is an event, and what it does to the gate's fields.
type eventEffect struct {
	Add   map[string]int64  `json:"add,omitempty"`
	Set   map[string]string `json:"set,omitempty"`
	PayBy string            `json:"pay_by,omitempty"`
	Draft string            `json:"draft"`
}

// proposer takes one command from a reading to a proposal, and on to its answer.
type proposer struct {
	command *domain.Command
	// needs are the records that the decision rests on.
	needs []recordID
	// sale and decision are the result of the latest decide.
	sale     *domain.Sale
	decision domain.Decision
}

func newProposer(command *domain.Command) *proposer {
	p := &proposer{command: command}
	about := subjectOfCommand(command)
	for _, t := range tables {
		if key := t.keyOf(about); key != "" {
			p.needs = append(p.needs, recordID{t, key})
		}
	}
	return p
}

// decide runs the command's rule on the records that it needs.
func (p *proposer) decide(r *reading) (err error) {
	if p.sale, err = r.partialSale(p.needs); err != nil {
		return err
	}
	if p.decision, err = p.sale.Propose(r.voucher.ID, p.command, r.now); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// needMore looks for records that the decision has written without having read them, as when a
// cancellation frees a unit of the order's buyer. If there are any, read and decide again.
func (p *proposer) needMore() bool {
	before := len(p.needs)
	for _, t := range tables {
		for key := range t.keys(p.sale) {
			if id := (recordID{t, key}); !slices.Contains(p.needs, id) {
				p.needs = append(p.needs, id)
			}
		}
	}
	return len(p.needs) > before
}

// proposal describes the decision. One without events has only conditions, which make its answer
// hold at the moment of the script that checks them.
func (p *proposer) proposal(r *reading) (*proposal, error) {
	bounds := p.decision.Bounds
	result := &proposal{
		TermsID: r.termsID, Earliest: int64(bounds.Earliest), Latest: int64(bounds.Latest),
		LeastSold: bounds.LeastSold, MostSold: bounds.MostSold, Records: make([]recordUse, len(p.needs)),
	}
	decidedAt := &stamps{version: r.voucher.Version, now: r.now}
	for i, id := range p.needs {
		was := r.records[id]
		result.Records[i] = recordUse{Table: id.table.name, Key: id.key, Was: was}
		if len(p.decision.Events) == 0 {
			continue
		}
		record := codec{writing: true, out: make([]byte, 0, 160), rest: was, stamps: decidedAt}
		id.table.write(&record, p.sale, id.key)
		if record.damaged {
			return nil, ErrDamaged
		}
		if becomes := record.line(); becomes != was {
			result.Records[i].Becomes = &becomes
		}
	}
	tally := r.voucher.Tally
	for i := range p.decision.Events {
		event, before := &p.decision.Events[i], tally
		if err := tally.Apply(event); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		effect := effectOf(event, decidedAt)
		effect.Add = counterChanges(&before, &tally)
		result.Events = append(result.Events, effect)
	}
	return result, nil
}

func effectOf(e *domain.Event, decidedAt *stamps) eventEffect {
	effect := eventEffect{Draft: draftOf(*e)}
	if e.PayBy != 0 {
		effect.PayBy = timePlaceholder(e.PayBy - decidedAt.now)
	}
	version := versionPlaceholder(e.Version - decidedAt.version)
	if e.Terms != nil {
		effect.Set = termsFields(e.Terms, version)
	}
	if e.Type == domain.VoucherOrdered {
		effect.Set = map[string]string{"taken_version": version}
	}
	return effect
}

// answer reads the line of propose.lua. If the conditions held, the rule runs once more with the
// script's versions and time: it decides the same, and its answer has the true stamps.
func (p *proposer) answer(r *reading, line string, now domain.Time) (domain.Answer, error) {
	fields := codec{rest: line}
	if fields.next() == string(Conflict) {
		return domain.Answer{Outcome: Conflict, Now: now}, nil
	}
	stamped := *r
	stamped.now = now
	fields.number(&stamped.voucher.Version)
	fields.number(&stamped.takenVersion)
	if fields.damaged {
		return domain.Answer{}, ErrDamaged
	}
	err := p.decide(&stamped)
	return p.decision.Answer, err
}
