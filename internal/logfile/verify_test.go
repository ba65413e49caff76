package logfile

import (
	"context"
	"errors"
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
