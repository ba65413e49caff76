package pairing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"voucherd/eventstore"
)

const (
	// storeTimeout bounds a call that reads or writes one stamp.
	storeTimeout = 2 * time.Second
	// rowsTimeout bounds the listing of Postgres's vouchers, which a lock can hold up.
	rowsTimeout = 5 * time.Second
	// fewRecords is the most records that are searched for an event. A longer log is assumed to have one.
	fewRecords = 1000
)

// The followers, as messages name them.
const (
	theGate     = "the gate"
	thePostgres = "Postgres"
)

// survey is one look at the stores.
type survey struct {
	log logView
	// gate and postgres are nil if the store was left out or did not answer.
	gate, postgres *followerView
	// postgresErr says why Postgres did not.
	postgresErr error
}

type logView struct {
	// store is nil if there is no log.
	store     Log
	status    eventstore.Status
	stamp     logStamp
	hasEvents bool
}

type followerView struct {
	name  string
	store Follower
	// stored is the stamp that the store has. follows is the same, or else what its content implies.
	stored, follows stamp

	traces     []Trace
	tracesRead bool
}

func (s *survey) followers() (views []*followerView) {
	for _, view := range []*followerView{s.gate, s.postgres} {
		if view != nil {
			views = append(views, view)
		}
	}
	return views
}

func viewFollower(ctx context.Context, name string, store Follower, timeout time.Duration) (*followerView, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stored, err := readStamp[stamp](ctx, store.Stamp)
	if err != nil {
		return nil, fmt.Errorf("read the stamp of %s: %w", name, err)
	}
	return &followerView{name: name, store: store, stored: stored, follows: stored}, nil
}

// readTraces reads the store's content once.
func (f *followerView) readTraces(ctx context.Context) ([]Trace, error) {
	if f.tracesRead {
		return f.traces, nil
	}
	traces, err := f.store.Traces(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the vouchers in %s: %w", f.name, err)
	}
	f.traces, f.tracesRead = traces, true
	return traces, nil
}

// isBlank says that nothing ties the store to any log.
func (f *followerView) isBlank() bool { return f.follows.Log == "" }

// impliedLog returns the log that unstamped content was read from. A gate keeps marks of an earlier
// log until their vouchers are used, so one mark of the given log is enough.
func impliedLog(traces []Trace, given string) string {
	var latest Trace
	for _, trace := range traces {
		switch {
		case trace.Log == "":
		case trace.Log == given:
			return given
		case trace.At >= latest.At:
			latest = trace
		}
	}
	return latest.Log
}

// readLog completes a survey whose followers have their stamps. It reads the log last, so that the
// log has whatever they have seen, unless that is lost.
func (s *survey) readLog(ctx context.Context, log Log) (err error) {
	if err := s.readContent(ctx, (*followerView).isBlank); err != nil {
		return err
	}
	if s.log, err = viewLog(ctx, log); err != nil {
		return err
	}
	if log != nil && !s.log.hasEvents {
		if err := s.readEmptyLogAgain(ctx); err != nil {
			return err
		}
	}
	for _, f := range s.followers() {
		if implied := impliedLog(f.traces, s.log.status.Identity); f.isBlank() && implied != "" {
			f.follows = stamp{Deployment: implied, Generation: 1, Log: implied}
		}
	}
	return nil
}

// readEmptyLogAgain tells a log that has been emptied from one whose first event is just arriving.
func (s *survey) readEmptyLogAgain(ctx context.Context) (err error) {
	if err := s.readContent(ctx, func(*followerView) bool { return true }); err != nil {
		return err
	}
	s.log, err = viewLog(ctx, s.log.store)
	return err
}

// readContent reads the traces of the chosen followers. It leaves out a Postgres that fails.
func (s *survey) readContent(ctx context.Context, chosen func(*followerView) bool) (err error) {
	if s.postgres != nil && chosen(s.postgres) {
		bounded, cancel := context.WithTimeout(ctx, rowsTimeout)
		defer cancel()
		if _, s.postgresErr = s.postgres.readTraces(bounded); s.postgresErr != nil {
			s.postgres = nil
		}
	}
	if s.gate != nil && chosen(s.gate) {
		_, err = s.gate.readTraces(ctx)
	}
	return err
}

func viewLog(ctx context.Context, log Log) (view logView, err error) {
	if log == nil {
		return view, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	view.store = log
	if view.status, err = log.Status(ctx); err != nil {
		return view, fmt.Errorf("read the log's status: %w", err)
	}
	if view.stamp, err = readStamp[logStamp](ctx, log.Stamp); err != nil {
		return view, fmt.Errorf("read the log's stamp: %w", err)
	}
	view.hasEvents, err = hasEvents(ctx, log, view.status)
	return view, err
}

func hasEvents(ctx context.Context, log Log, status eventstore.Status) (bool, error) {
	if status.Records == 0 || status.Records > fewRecords {
		return status.Records > 0, nil
	}
	for record, err := range log.Read(ctx, "", eventstore.Position{}) {
		switch {
		case record.VoucherID() != "", errors.Is(err, eventstore.ErrNewerFormat):
			return true, nil
		case err != nil:
			return false, fmt.Errorf("read the log's first event: %w", err)
		}
	}
	return false, nil
}
