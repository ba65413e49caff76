package history

import (
	"context"
	"encoding/json"

	"voucherd/eventstore"
)

// The log has no index of changes, so they are picked out of all events. These bound one search.
const changesPerSearch, eventsPerSearch = 20, 20_000

// Changes returns the events that set a voucher's terms, among those after one version and up to another.
// If it stops before the end, goOnAfter is the last version that it has looked at, and else zero.
func (s Scanner) Changes(ctx context.Context, voucherID string, after, through int64) (changes []json.RawMessage, goOnAfter int64, err error) {
	if after >= through {
		return nil, 0, nil
	}
	searched := 0
	_, err = s.walk(ctx, voucherID, after+1, func(record *eventstore.Record) bool {
		searched++
		if record.Event.Terms != nil {
			changes = append(changes, record.Data)
		}
		if record.Event.Version >= through {
			return false
		}
		if len(changes) == changesPerSearch || searched == eventsPerSearch {
			goOnAfter = record.Event.Version
		}
		return goOnAfter == 0
	})
	return changes, goOnAfter, err
}
