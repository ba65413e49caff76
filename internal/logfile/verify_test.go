package logfile

import (
	"context"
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
			terms := &domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 5}
			yield(eventstore.Record{Event: domain.Event{Type: domain.VoucherCreated, VoucherID: "sale", Version: 1, Remaining: 5, Terms: terms}}, nil)
		}
	}
}

func TestVerifyFailsIfAVoucherReadsShort(t *testing.T) {
	summary, err := Verify(t.Context(), unindexedLog{}, Observer{})
	if err != nil || len(summary.Faults) != 1 || !strings.Contains(summary.Faults[0].Error(), "ends at version 0") {
		t.Fatalf("got %v, %v", summary.Faults, err)
	}
}
