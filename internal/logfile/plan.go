package logfile

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"voucherd/eventstore"
)

// plan is what an import will append. Making it checks every joined history.
type plan struct {
	join    *join
	summary Summary
	// additions are in the order in which they were read, as far as their versions allow.
	additions sorter
	// starts has each voucher that gets events.
	starts []start
	// joined counts the events of the files and the log together.
	joined int64
	// onlyInLog is the log's last event that no file has. lastShared is the position of its last event that
	// a file has too.
	onlyInLog  *item
	lastShared eventstore.Position
	// related says that the files and the log have a voucher in common.
	related bool
}

// start is the last version that the log has of a voucher.
type start struct {
	voucherID string
	version   int64
}

func (p *plan) close() { p.additions.close() }

func newPlan(ctx context.Context, j *join, observer Observer) (*plan, error) {
	p := &plan{join: j, additions: sorter{compare: byArrival}}
	if err := j.eachVoucher(ctx, observer, p.addVoucher); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plan) addVoucher(voucherID string, slots iter.Seq[*slot]) error {
	v := voucherPlan{plan: p, chain: newChain()}
	for s := range slots {
		p.joined++
		v.inFiles, v.inLog = v.inFiles || len(s.inFiles) > 0, v.inLog || len(s.inLog) > 0
		if s.passedOverBy != nil {
			v.passOver(s)
		} else if err := v.add(s); err != nil {
			return err
		}
	}
	if v.inFiles {
		p.summary.Vouchers++
	}
	p.related = p.related || v.inFiles && v.inLog
	switch {
	case v.firstAdded == nil:
	case v.lastLogged == nil:
		p.starts = append(p.starts, start{voucherID, 0})
	default:
		p.starts = append(p.starts, start{voucherID, v.lastLogged.Version})
	}
	return nil
}

type voucherPlan struct {
	*plan
	chain                  *chain
	inFiles, inLog         bool
	firstAdded, lastLogged *item
	arrival                int64
	// leftOut are the files' versions that the next repair passes over. passedOverInLog is set if the log has
	// one of the versions that it passes over.
	leftOut         versionRange
	passedOverInLog *item
}

func (v *voucherPlan) passOver(s *slot) {
	if len(s.inFiles) > 0 {
		v.leftOut.add(s.version)
	}
	if len(s.inLog) > 0 {
		v.passedOverInLog = s.inLog[0]
	}
}

func (v *voucherPlan) add(s *slot) error {
	it := s.first()
	if err := errors.Join(v.checkRivals(s), v.checkAppendable(s)); err != nil {
		return err
	}
	wasReadable := v.chain.unreadable == nil
	if err := v.chain.add(it); err != nil {
		return fmt.Errorf("%s: %w", v.join.placeOf(it), err)
	}
	if wasReadable && v.chain.unreadable != nil {
		v.summary.Warnings.addf(keptUnreadableWarning, fmt.Errorf("%s: %w", v.join.placeOf(it), v.chain.unreadable))
	}
	if v.leftOut.count > 0 {
		v.summary.Warnings.addf("left out %s of voucher %s, passed over by the repair in %s", v.leftOut, it.VoucherID, v.join.placeOf(it))
	}
	v.leftOut, v.passedOverInLog = versionRange{}, nil
	return v.place(s)
}

func (v *voucherPlan) checkRivals(s *slot) error {
	first, rival := s.first(), s.rival()
	switch {
	case rival == nil:
		return nil
	case rival.source == theLog:
		return fmt.Errorf("%s: the log holds other events: at position %s it has another version %d of voucher %s",
			v.join.placeOf(first), rival.position, s.version, rival.VoucherID)
	default:
		return fmt.Errorf("%s: version %d of voucher %s is not the same event as in %s",
			v.join.placeOf(rival), s.version, rival.VoucherID, v.join.placeOf(first))
	}
}

const importBothAdvice = "export the log to a new file, and import that with the other sources into an empty log"

// checkAppendable fails unless the log's events are the beginning of the history, since an import only appends.
func (v *voucherPlan) checkAppendable(s *slot) error {
	logged := len(s.inLog) > 0
	switch {
	case logged && v.firstAdded != nil:
		return fmt.Errorf("%s: version %d of voucher %s belongs before version %d, which the log has at position %s; %s",
			v.join.placeOf(v.firstAdded), v.firstAdded.Version, v.firstAdded.VoucherID, s.version, s.inLog[0].position, importBothAdvice)
	case logged && v.lastLogged != nil && s.inLog[0].position.Before(v.lastLogged.position):
		return fmt.Errorf("%s: version %d of voucher %s stands before version %d; %s",
			v.join.placeOf(s.inLog[0]), s.version, v.lastLogged.VoucherID, v.lastLogged.Version, importBothAdvice)
	case !logged && v.passedOverInLog != nil:
		return fmt.Errorf("%s: this repair passes over version %d of voucher %s, which the log has at position %s; %s",
			v.join.placeOf(s.first()), v.passedOverInLog.Version, v.passedOverInLog.VoucherID, v.passedOverInLog.position, importBothAdvice)
	}
	return nil
}

// place counts the event as one that the log has, or adds it to those that will be appended.
func (v *voucherPlan) place(s *slot) error {
	if len(s.inLog) > 0 {
		v.keep(s.inLog[0], len(s.inFiles) > 0)
		return nil
	}
	v.summary.Events++
	it := s.first()
	if v.firstAdded == nil {
		v.firstAdded = it
	}
	v.arrival = max(v.arrival, it.arrival)
	it.arrival = v.arrival
	return v.additions.add(it)
}

// keep notes an event that the log has already.
func (v *voucherPlan) keep(logged *item, isInFiles bool) {
	v.lastLogged = logged
	if !isInFiles {
		if v.onlyInLog == nil || v.onlyInLog.position.Before(logged.position) {
			v.onlyInLog = logged
		}
		return
	}
	v.summary.Events++
	v.summary.Skipped++
	if v.lastShared.Before(logged.position) {
		v.lastShared = logged.position
	}
}
