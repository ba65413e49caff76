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
	TermsID   string   `json:"terms_id"`
	LeastSold int64    `json:"least_sold"`
	MostSold  int64    `json:"most_sold"`
	Tables    []string `json:"tables"`
	Events    []effect `json:"events"`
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
	// scratch saves an allocation for each plan and record.
	scratch []byte
}

// add writes a decision. The sale is the one that the decision has changed. A decision without events
// has only conditions, which make its answer hold at the moment of the script that checks them.
func (p *proposals) add(r *reading, needs []recordID, sale *domain.Sale, decision *domain.Decision) error {
	decidedAt := &stamps{version: r.voucher.Version, now: r.now}
	planned, err := planOf(r, needs, decision, decidedAt)
	if err != nil {
		return err
	}
	p.args = append(p.args, p.encodePlan(planned), decimal(decision.Bounds.Earliest), decimal(decision.Bounds.Latest))
	for _, id := range needs {
		was := r.records[id]
		becomes := was
		if len(decision.Events) > 0 {
			record := codec{writing: true, out: p.scratch[:0], rest: was, stamps: decidedAt}
			id.table.write(&record, sale, id.key)
			if record.damaged {
				return ErrDamaged
			}
			becomes, p.scratch = record.line(), record.out
		}
		p.args = append(p.args, id.key, was, becomes)
	}
	for _, event := range decision.Events {
		p.args = append(p.args, draftOf(event))
	}
	return nil
}

// encodePlan returns the empty text for a plan that repeats the last.
func (p *proposals) encodePlan(planned *plan) string {
	p.scratch, _ = json.Append(p.scratch[:0], planned, 0) // No field of a plan can fail to encode.
	if bytes.Equal(p.scratch, p.lastPlan) {
		return ""
	}
	p.lastPlan = bytes.Clone(p.scratch)
	return string(p.lastPlan)
}

func planOf(r *reading, needs []recordID, decision *domain.Decision, decidedAt *stamps) (*plan, error) {
	p := &plan{
		TermsID: r.termsID, LeastSold: decision.Bounds.LeastSold, MostSold: decision.Bounds.MostSold,
		Tables: make([]string, len(needs)), Events: make([]effect, len(decision.Events)),
	}
	for i, id := range needs {
		p.Tables[i] = id.table.name
	}
	tally := r.voucher.Tally
	for i := range decision.Events {
		event, before := &decision.Events[i], tally
		if err := tally.Apply(event); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		p.Events[i] = effectOf(event, decidedAt)
		p.Events[i].Add = counterMoves(&before, &tally)
	}
	return p, nil
}

func effectOf(e *domain.Event, decidedAt *stamps) (result effect) {
	if e.PayBy != 0 {
		result.PayBy = timePlaceholder(e.PayBy - decidedAt.now)
	}
	offset := e.Version - decidedAt.version
	if e.Terms != nil {
		result.Set = termsFields(e.Terms, versionPlaceholder(offset))
	}
	if e.Type == domain.VoucherOrdered {
		result.Set = map[string]string{"taken_version": versionPlaceholder(offset)}
	}
	return result
}
