package redisscripts

import (
	"bytes"
	"fmt"

	"github.com/segmentio/encoding/json"

	"voucherd/domain"
)

// plan is the part of a proposal that many commands have in common. propose.lua describes the rest.
//
// No condition is on the voucher's version, so a payment does not collide with a rush of orders.
type plan struct {
	TermsID          string   `json:"terms_id"`
	LeastSold        int64    `json:"least_sold"`
	MostSold         int64    `json:"most_sold"`
	BeforeFirstOrder bool     `json:"before_first_order,omitempty"`
	WhileUnpaid      bool     `json:"while_unpaid,omitempty"`
	Tables           []string `json:"tables,omitempty"`
	Events           []effect `json:"events,omitempty"`
}

// effect is what an event does to the gate's fields.
type effect struct {
	Add   []counterMove     `json:"add,omitempty"`
	Set   map[string]string `json:"set,omitempty"`
	PayBy string            `json:"pay_by,omitempty"`
}

// proposals are the arguments of propose.lua.
type proposals struct {
	args     []string
	lastPlan []byte
	// These are used again for each command, to save allocations.
	plan    plan
	record  codec
	stamps  stamps
	scratch []byte
}

// add writes a decision. The sale is the one that the decision has changed. A decision without events
// has only conditions, which make its answer hold at the moment of the script that checks them.
func (p *proposals) add(r *reading, needs []recordID, sale *domain.Sale, decision *domain.Decision) error {
	p.stamps = stamps{version: r.voucher.Version, now: r.now}
	if err := p.makePlan(r, needs, decision); err != nil {
		return err
	}
	p.args = append(p.args, p.encodePlan(), decimal(decision.Bounds.Earliest), decimal(decision.Bounds.Latest))
	for i, was := range r.recordsFor(needs) {
		id, becomes := needs[i], was
		if len(decision.Events) > 0 {
			p.record = codec{writing: true, out: p.record.out[:0], rest: was, stamps: &p.stamps}
			id.table.write(&p.record, sale, id.key)
			if p.record.damaged {
				return ErrDamaged
			}
			becomes = p.record.line()
		}
		if becomes != was {
			r.written[id] = becomes
		}
		p.args = append(p.args, id.key, was, becomes)
	}
	for _, event := range decision.Events {
		p.args = append(p.args, draftOf(event))
	}
	return nil
}

// encodePlan returns the empty text for a plan that repeats the last.
func (p *proposals) encodePlan() string {
	p.scratch, _ = json.Append(p.scratch[:0], &p.plan, 0) // No field of a plan can fail to encode.
	if bytes.Equal(p.scratch, p.lastPlan) {
		return ""
	}
	p.lastPlan = bytes.Clone(p.scratch)
	return string(p.lastPlan)
}

func (p *proposals) makePlan(r *reading, needs []recordID, decision *domain.Decision) error {
	p.plan = plan{
		TermsID: r.termsID, LeastSold: decision.Bounds.LeastSold, MostSold: decision.Bounds.MostSold,
		BeforeFirstOrder: decision.Bounds.BeforeFirstOrder, WhileUnpaid: decision.Bounds.WhileUnpaid,
		Tables: p.plan.Tables[:0], Events: p.plan.Events[:0],
	}
	for _, id := range needs {
		p.plan.Tables = append(p.plan.Tables, id.table.name)
	}
	tally := r.voucher.Tally
	for i := range decision.Events {
		event, before := &decision.Events[i], tally
		if err := tally.Apply(event); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		planned := effectOf(event, &p.stamps)
		planned.Add = counterMoves(&before, &tally)
		p.plan.Events = append(p.plan.Events, planned)
	}
	return nil
}

func effectOf(e *domain.Event, decidedAt *stamps) (result effect) {
	if e.PayBy != 0 {
		result.PayBy = timeMarker + decimal(e.PayBy-decidedAt.now)
	}
	offset := e.Version - decidedAt.version
	if e.Terms != nil {
		result.Set = termsFields(e.Terms, versionMarker+decimal(offset))
	}
	if e.Type == domain.VoucherOrdered {
		result.Set = map[string]string{"taken_version": versionMarker + decimal(offset)}
	}
	return result
}
