package logfile

import (
	"fmt"

	"voucherd/eventstore"
)

// chain checks that a voucher's joined events make a history that would not halt it.
type chain struct {
	sale    *compactSale
	version int64
	// unreadable is the first event that cannot be read. From there on only versions are checked.
	unreadable error
}

func newChain() *chain { return &chain{sale: newCompactSale()} }

func (c *chain) add(it *item) error {
	record := it.record()
	after := buildsOn(it, &record)
	switch {
	case after != c.version:
		return fmt.Errorf("version %d of voucher %s does not follow: version %d was due, and no source has %s",
			it.Version, it.VoucherID, c.version+1, versionsBetween(c.version+1, after))
	case c.unreadable != nil:
	case !record.IsEvent():
		c.unreadable = record.Foreign
	default:
		if err := c.sale.Apply(&record.Event); err != nil {
			return err
		}
	}
	c.version = it.Version
	return nil //nolint:nilerr // An unreadable event is kept, with a warning.
}

func buildsOn(it *item, record *eventstore.Record) int64 {
	if record.IsEvent() {
		return record.Event.After()
	}
	return it.Version - 1
}
