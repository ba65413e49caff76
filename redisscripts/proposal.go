package redisscripts

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json"

	"voucherd/domain"
)

// plan is the part of a proposal that many commands have in common. propose.lua describes the rest.
//
// No condition is on the voucher's version, so a payment does not collide with a rush of orders.
type plan struct {
	TermsID string              `json:"terms_id"`
	Counts  []domain.CountBound `json:"counts,omitempty"`
	Tables  []string            `json:"tables,omitempty"`
	// First is the number, from 1, of a record that must be the first of its sorted table.
	First int `json:"first,omitempty"`
	// Charge is the number of a record whose key is the buyer whom the rate limit is to count.
	Charge int      `json:"charge,omitempty"`
	Events []effect `json:"events,omitempty"`
	// Report names a number of the gate whose value after the proposal the answer needs.
	Report string `json:"report,omitempty"`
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
func (p *proposals) add(r *reading, command Command, needs []recordID, sale *domain.Sale, decision *domain.Decision) error {
	p.stamps = stamps{version: r.voucher.Version, now: r.now}
	if err := p.makePlan(r, needs, decision); err != nil {
		return err
	}
	p.planForList(command, needs, decision)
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
			r.noteWritten(id, becomes)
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
	p.plan = plan{TermsID: r.termsID, Counts: decision.Bounds.Counts, Tables: p.plan.Tables[:0], Events: p.plan.Events[:0]}
	p.plan.Report = versionDependedOn(decision)
	for _, id := range needs {
		p.plan.Tables = append(p.plan.Tables, id.table.name)
	}
	voucher := r.voucher
	for i := range decision.Events {
		event, before := &decision.Events[i], voucher.Tally
		if err := voucher.Apply(event); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		planned := effectOf(event, &voucher, &p.stamps)
		planned.Add = counterMoves(&before, &voucher.Tally)
		p.plan.Events = append(p.plan.Events, planned)
	}
	return nil
}

func (p *proposals) planForList(command Command, needs []recordID, decision *domain.Decision) {
	numberOf := func(t *table) int {
		return 1 + slices.IndexFunc(needs, func(id recordID) bool { return id.table == t })
	}
	if decision.Bounds.WhileFirst {
		p.plan.First = numberOf(queueTable)
	}
	if command.Action != domain.Enter {
		return
	}
	enters := len(decision.Events) > 0
	if enters { // All who wait are ahead of a new entry, so their number is its position.
		p.plan.Report = string(domain.BuyersWaiting)
	}
	if !command.Again && (enters || decision.Answer.Outcome.Refused()) { // As for an order, a repeat is free.
		p.plan.Charge = numberOf(entriesTable)
	}
}

// versionDependedOn is for a decision that rests on a count, such as "sold out". It names the gate's field with
// the version that such an answer depends on, which may have risen since the reading. It is empty for any other
// decision.
func versionDependedOn(decision *domain.Decision) string {
	switch {
	case needsAtLeast(decision, domain.UnitsSold), needsAtLeast(decision, domain.OrdersPlaced):
		return "taken_version"
	case needsAtLeast(decision, domain.BuyersWaiting):
		return "waiting_since"
	case needsAtLeast(decision, domain.EntriesMade):
		return "version"
	}
	return ""
}

// needsAtLeast says that a decision holds only while the counter is above zero.
func needsAtLeast(decision *domain.Decision, counter domain.Counter) bool {
	return slices.ContainsFunc(decision.Bounds.Counts, func(b domain.CountBound) bool { return b.Counter == counter && b.Least > 0 })
}

// effectOf returns the gate's fields that an event sets. after is the voucher with the event applied.
func effectOf(e *domain.Event, after *domain.Voucher, decidedAt *stamps) (result effect) {
	if e.PayBy != 0 {
		result.PayBy = timeMarker + decimal(e.PayBy-decidedAt.now)
	}
	offset := e.Version - decidedAt.version
	switch {
	case e.Terms != nil:
		result.Set = termsFields(after, versionMarker+decimal(offset))
	case e.Draw != nil:
		result.Set = termsFields(after, decimal(after.TermsVersion))
	case e.Type == domain.VoucherOrdered:
		result.Set = map[string]string{"taken_version": versionMarker + decimal(offset)}
	}
	if e.Type == domain.DrawClosed {
		result.Set["closed_at"] = timeMarker + "0"
	}
	return result
}
