package logfile

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

// unindexedLog has one event, which a read of its voucher does not find.
type unindexedLog struct{ eventstore.Log }

func (unindexedLog) Status(context.Context) (eventstore.Status, error) {
	return eventstore.Status{Records: 1}, nil
}

func (unindexedLog) Read(_ context.Context, voucherID string, _ eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		if voucherID == "" {
			terms := &domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 5, PerUserLimit: 1}
			event := domain.Event{Type: domain.VoucherCreated, VoucherID: "sale", Version: 1, Remaining: 5, At: 1, CommandID: 1, Terms: terms}
			yield(eventstore.ParseRecord(eventstore.Position{Major: 1}, eventstore.Encode(&event)))
		}
	}
}

func TestVerifyFailsIfAVoucherReadsShort(t *testing.T) {
	summary, err := (&Job{Log: unindexedLog{}}).Verify(t.Context(), 0)
	if faults := summary.Faults.Lines(); err != nil || len(faults) != 1 || !strings.Contains(faults[0], "ends at version 0") {
		t.Fatalf("got %v, %v", faults, err)
	}
}

func (unindexedLog) Barrier(context.Context) error { return errors.New("the disk is full") }

func TestAShortLogThatTakesNoWritesIsStillExported(t *testing.T) {
	job := Job{Log: unindexedLog{}, Witnessed: Witnessed{}}
	job.Witnessed.Add("Postgres", "sale", domain.Mark{Version: 2, CommandID: 2})
	var file strings.Builder
	summary, err := job.Export(t.Context(), &file, "")
	if err != nil || !summary.Faults.Any() || !strings.HasSuffix(file.String(), `{"end":true,"events":1}`+"\n") {
		t.Fatalf("got %v, %v and the file %s", summary.Faults.Lines(), err, &file)
	}
}

// tornLog has the sample's events, and fails so many reads of the fourth.
type tornLog struct {
	eventstore.Log
	failures int
	// goesDown makes the server stop answering at the first failure.
	goesDown, down bool
}

func (l *tornLog) Status(context.Context) (eventstore.Status, error) {
	if l.down {
		return eventstore.Status{}, errors.New("down")
	}
	return eventstore.Status{Records: 5}, nil
}

func (l *tornLog) Read(_ context.Context, _ string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		for at := max(from.Major, 1); at <= 5; at++ {
			if at == 4 && l.failures > 0 {
				l.failures, l.down = l.failures-1, l.goesDown
				yield(eventstore.Record{}, errors.New("torn"))
				return
			}
			if !yield(eventstore.ParseRecord(eventstore.Position{Major: at}, []byte(strings.Split(sample, "\n")[at-1]))) {
				return
			}
		}
	}
}

func TestAnExportTellsAHiccupFromDamageAndFromAnOutage(t *testing.T) {
	for want, log := range map[string]*tornLog{
		"5 events, [], <nil>": {failures: 1},
		"3 events, [log position 3: the log cannot be read beyond it: torn], <nil>": {failures: 9},
		"0 events, [], torn": {failures: 9, goesDown: true},
	} {
		var file strings.Builder
		summary, err := (&Job{Log: log}).Export(t.Context(), &file, "")
		if got := fmt.Sprintf("%d events, %v, %v", strings.Count(file.String(), "voucher_id"), summary.Faults.Lines(), err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
