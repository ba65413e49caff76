package pairing

import (
	"context"
	"fmt"
)

// ForImport returns the log that an import writes to. When the import ends, it offers the log to the
// first gate and the first Postgres that a command brings to it. An offer made any sooner would
// have running instances halt the vouchers that are yet to come.
func ForImport(log Log, name string) Log { return importTarget{Log: log, name: name} }

type importTarget struct {
	Log
	name string
}

func (t importTarget) SetImporting(ctx context.Context, importing bool) error {
	if !importing {
		if err := t.offer(ctx); err != nil {
			return fmt.Errorf("stamp the log: %w", err)
		}
	}
	return t.Log.SetImporting(ctx, importing)
}

func (t importTarget) offer(ctx context.Context) error {
	view, err := viewLog(ctx, t.Log)
	if err != nil {
		return err
	}
	offer := view.stamp
	offer.OfferedToGate, offer.OfferedToPostgres, offer.MayBeEmpty = true, true, !view.hasEvents
	if offer.Deployment == "" { // Else its gate has to vouch for a name.
		offer.Name = t.name
	}
	return t.SetStamp(ctx, view.status.Identity, encode(offer))
}
