package history

import (
	"encoding/json"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Header is for a reader that passes events on as they are stored. It returns the record's event, or
// as much of one from a later release as can be read. It reports false for a record to skip.
func Header(record *eventstore.Record) (domain.Event, bool) {
	if Claim(record) == 0 {
		return domain.Event{}, false
	}
	unreadable := record.Unreadable()
	if unreadable == nil {
		return record.Event, true
	}
	var known struct {
		At        domain.Time `json:"at"`
		CommandID domain.ID   `json:"command_id"`
		OrderID   domain.ID   `json:"order_id"`
	}
	_ = json.Unmarshal(record.Data, &known) // What is malformed stays zero.
	return domain.Event{
		Type: unreadable.Type, VoucherID: unreadable.VoucherID, Version: unreadable.Version,
		At: known.At, CommandID: known.CommandID, OrderID: known.OrderID,
	}, true
}
