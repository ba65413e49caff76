package logfile

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// Job is one export, backup or audit of a log.
type Job struct {
	Log eventstore.Log
	// Witnessed is changed by the job, which removes each mark that it finds in the log.
	Witnessed Witnessed
	Observer  Observer
}

// survey reads the whole log as it is at some moment of the call, folds each voucher into a new sale,
// and reports all that is lost or broken.
type survey struct {
	*Job
	newSale func() *compactSale
	// onEvent, if set, gets each event once, broken and unreadable ones too, a voucher at a time.
	onEvent func(*item) error
	// onFold, if set, gets each voucher's fold when it has ended.
	onFold func(voucherID string, fold *history.Fold[*compactSale])

	summary Summary
	events  sorter
	// cutShort says why the events end before the log does.
	cutShort error
	// reported is the last foreign message that the observer has heard of, so that a second read is quiet.
	reported eventstore.Position
}

func (s *survey) run(ctx context.Context) (Summary, error) {
	defer s.events.close()
	if err := s.readVerified(ctx); err != nil {
		return s.summary, err
	}
	if s.cutShort != nil {
		s.summary.Faults.addf("%v", s.cutShort)
	}
	s.Witnessed.reportLost(&s.summary.Faults)
	err := s.events.eachVoucher(ctx, s.Observer.meter("events checked", s.events.count), func(id string, items iter.Seq[*item]) error {
		return s.fold(ctx, id, items)
	})
	return s.summary, err
}

func (s *survey) readVerified(ctx context.Context) error {
	var readErr error
	err := history.ReadVerified(ctx, s.Log, func() (missesMarks bool, err error) {
		readErr = s.read(ctx)
		return len(s.Witnessed) > 0, readErr
	})
	if err == nil || readErr != nil || ctx.Err() != nil {
		return err
	}
	// A log that takes no writes, as on a full disk, is the one that most needs saving.
	s.summary.Warnings.addf("the log takes no barrier, so what it seems to lack may be due to an old read: %v", err)
	return nil
}

func (s *survey) read(ctx context.Context) error {
	s.events.close()
	s.events, s.cutShort = sorter{compare: byVoucher}, nil
	status, err := history.Status(ctx, s.Log)
	if err != nil {
		return err
	}
	progress := s.Observer.meter("records read", status.Records)
	for record, err := range s.records(ctx) {
		if err != nil {
			return err
		}
		if err := s.take(&record); err != nil {
			return err
		}
		if err := progress.advance(ctx, 1); err != nil {
			return err
		}
	}
	return nil
}

// records yields the whole log, and resumes after a failed read. If the server is up and fails twice at the
// same place, it is damaged there. That sets cutShort and is no error, since the earlier records are worth keeping.
func (s *survey) records(ctx context.Context) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		var last eventstore.Position
		var failure error
		for failures := 0; failures < 2; failures++ {
			failure = nil
			for record, err := range s.Log.Read(ctx, "", last.Next()) {
				if failure = err; err != nil {
					break
				}
				last, failures = record.Position, 0
				if !yield(record, nil) {
					return
				}
			}
			if failure == nil {
				return
			}
		}
		_, err := s.Log.Status(ctx)
		if err != nil || last.IsZero() || errors.Is(failure, eventstore.ErrNewerFormat) {
			yield(eventstore.Record{}, failure)
			return
		}
		s.cutShort = fmt.Errorf("log position %s: the log cannot be read beyond it: %w", last, failure)
	}
}

func (s *survey) take(record *eventstore.Record) error {
	if record.VoucherID() != "" {
		s.Witnessed.strike(record)
		it := itemOf(record)
		it.arrival = s.events.count
		return s.events.add(it)
	}
	if record.Foreign != nil && s.reported.Before(record.Position) { // A barrier is not foreign.
		s.reported = record.Position
		s.skip(record.Position, record.Foreign)
	}
	return nil
}

func (s *survey) skip(position eventstore.Position, why error) {
	s.summary.Skipped++
	s.Observer.skip(position, why)
}

func (s *survey) fold(ctx context.Context, voucherID string, items iter.Seq[*item]) error {
	log := &sortedLog{Log: s.Log, items: items, waiting: map[eventstore.Position]*item{}}
	fold, err := history.FoldVoucher(ctx, log, voucherID, s.newSale(), history.Observer{
		OnSkip: s.skip,
		OnEvent: func(record *eventstore.Record) error {
			s.summary.Events++
			if s.onEvent == nil {
				return nil
			}
			return s.onEvent(log.itemAt(record.Position))
		},
	})
	if err != nil {
		return err
	}
	s.summary.Vouchers++
	s.judge(voucherID, fold)
	if s.onFold != nil {
		s.onFold(voucherID, fold)
	}
	return nil
}

func (s *survey) judge(voucherID string, fold *history.Fold[*compactSale]) {
	switch b := fold.Break; {
	case b == nil && fold.RepairIsUnfinished():
		s.summary.Faults.addf("log position %s: a recovery of voucher %s is unfinished", fold.Position, voucherID)
	case b == nil:
	case b.SkipsVersions():
		s.summary.Faults.addf("log position %s: the log lacks %s of voucher %s before this event", b.Position, versionsBetween(b.Due, b.Version-1), voucherID)
	case b.Unreadable && b.Version == b.Due && !fold.State.audited:
		s.summary.Warnings.addf(keptUnreadableWarning, b)
	default:
		s.summary.Faults.addf("%v", b)
	}
}

const keptUnreadableWarning = "kept as it is, though its voucher stops there: %v"

// sortedLog is a Log whose Read yields one voucher's records from a sorter. Reading each voucher from the
// broker instead would be slow for a log with many vouchers.
type sortedLog struct {
	eventstore.Log
	items   iter.Seq[*item]
	current *item
	// waiting has the malformed events, which a fold passes on only when it knows what follows.
	waiting map[eventstore.Position]*item
}

func (l *sortedLog) Read(context.Context, string, eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		for l.current = range l.items {
			if l.current.malformed {
				l.waiting[l.current.position] = l.current
			}
			if !yield(l.current.record(), nil) {
				return
			}
		}
	}
}

func (l *sortedLog) itemAt(position eventstore.Position) *item {
	if it := l.waiting[position]; it != nil {
		return it
	}
	return l.current
}
