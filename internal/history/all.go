package history

import (
	"context"
	"iter"

	"voucherd/eventstore"
)

// Events yields every event of the log as it is stored: copies and unreadable ones too.
func Events(ctx context.Context, log eventstore.Log) iter.Seq2[*eventstore.Record, error] {
	return func(yield func(*eventstore.Record, error) bool) {
		for record, err := range log.Read(ctx, "", eventstore.Position{}) {
			isEvent := record.VoucherID() != ""
			if (isEvent || err != nil) && !yield(&record, err) {
				return
			}
		}
	}
}
