package logfile

import (
	"context"
	"errors"
	"fmt"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// Check says whether the input is whole by itself. If not, a log may still have what it lacks.
func (in *Input) Check(ctx context.Context) (err error) {
	in.planned, err = in.plan(ctx)
	return err
}

func (in *Input) checkHistories(ctx context.Context) error {
	p, err := newPlan(ctx, in.join, in.observer)
	if err == nil {
		p.close()
	}
	return err
}

func (in *Input) plan(ctx context.Context) (*plan, error) {
	p, err := newPlan(ctx, in.join, in.observer)
	if err == nil {
		if err = in.checkComplete(p.joined); err != nil {
			p.close()
		}
	}
	if err != nil {
		return nil, errors.Join(append(in.lostFiles(), err)...)
	}
	in.warn(p.joined, &p.summary.Warnings)
	return p, nil
}

// Import appends the events that the log lacks. The log may already have the beginning of each voucher's
// history, as after an interrupted import. It is flagged as importing until it is complete, so that
// nothing sells from it.
func (in *Input) Import(ctx context.Context, log eventstore.Log) (Summary, error) {
	w, err := in.prepare(ctx, log)
	if err != nil {
		return Summary{}, fmt.Errorf("%w; nothing was written", err)
	}
	p := in.planned
	if p.additions.count > 0 {
		if err := log.SetImporting(ctx, true); err != nil {
			return p.summary, err
		}
		if err := w.write(ctx, &p.additions, in.observer); err != nil {
			return p.summary, fmt.Errorf("%w; run the import again to go on from here", err)
		}
	}
	return p.summary, log.SetImporting(ctx, false)
}

// prepare joins the log's events with the input, and finds out where to append.
func (in *Input) prepare(ctx context.Context, log eventstore.Log) (*writer, error) {
	status, err := log.Status(ctx)
	if err != nil {
		return nil, err
	}
	inFiles := in.join.copies.count
	if err := in.addLog(ctx, log, status); err != nil {
		return nil, err
	}
	if logHasEvents := in.join.copies.count > inFiles; logHasEvents && in.planned != nil {
		in.planned.close()
		in.planned = nil
	}
	if in.planned == nil {
		if err := in.Check(ctx); err != nil {
			return nil, err
		}
	}
	if err := in.checkLogFitsInput(status); err != nil {
		return nil, err
	}
	w := &writer{log: log, tails: table[string, eventstore.Position]{}}
	if status.Records == 0 {
		return w, nil
	}
	return w, w.findTails(ctx, in.planned.starts)
}

func (in *Input) addLog(ctx context.Context, log eventstore.Log, status eventstore.Status) error {
	progress := in.observer.meter("records read", status.Records)
	for record, err := range history.Events(ctx, log) {
		if err != nil {
			return err
		}
		it := itemOf(record)
		it.arrival = in.join.copies.count
		if err := errors.Join(in.join.add(it), progress.advance(ctx, 1)); err != nil {
			return err
		}
	}
	return nil
}

// checkLogFitsInput refuses a log whose other events suggest that it is the wrong target. An import
// cannot be undone.
func (in *Input) checkLogFitsInput(status eventstore.Status) error {
	p := in.planned
	if p.onlyInLog == nil {
		return nil
	}
	other := fmt.Sprintf("the log holds other events: at position %s it has version %d of voucher %s",
		p.onlyInLog.position, p.onlyInLog.Version, p.onlyInLog.VoucherID)
	endsWithInput := p.onlyInLog.position.Before(p.lastShared)
	last := in.join.sources[len(in.join.sources)-1]
	switch {
	case status.Importing && p.additions.count == 0 && !endsWithInput:
		return fmt.Errorf("%s, from an import that is unfinished; run that one again, with all its paths", other)
	case p.additions.count > 0 && !p.related && !in.isIncrement():
		return fmt.Errorf("%s: line %d: %s, and it has no voucher in common with the input; if the two belong together, export the log and name that file too",
			last.name, last.end.number, other)
	}
	return nil
}
