package pairing

import (
	"context"
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/history"
)

const (
	// comparedVouchers and openingEvents bound the search for an event that log and follower share.
	comparedVouchers = 20
	openingEvents    = 4
)

// kinship is what their contents say about a log and a follower. A later value outweighs an earlier one.
type kinship int

const (
	// disjoint stores have no voucher's id in common.
	disjoint kinship = iota
	// sameIDs stores have a voucher's id in common, which can happen by chance.
	sameIDs
	// conflicting stores have different events under one voucher's id and version.
	conflicting
	// related stores share an event. They may differ too, since a restored log goes its own way.
	related
)

func kinshipOf(ctx context.Context, log Log, f *followerView) (kinship, error) {
	traces, err := f.readTraces(ctx)
	if err != nil {
		return disjoint, err
	}
	logged, err := log.Vouchers(ctx)
	if err != nil {
		return disjoint, fmt.Errorf("list the vouchers in the log: %w", err)
	}
	slices.Sort(logged)
	found, compared := disjoint, 0
	for _, trace := range traces {
		if _, common := slices.BinarySearch(logged, trace.VoucherID); !common {
			continue
		}
		ofVoucher, err := kinshipOfVoucher(ctx, log, f.store, trace)
		if err != nil {
			return disjoint, fmt.Errorf("compare voucher %s in the log and %s: %w", trace.VoucherID, f.name, err)
		}
		found = max(found, ofVoucher)
		compared++
		if found == related || compared == comparedVouchers {
			break
		}
	}
	return found, nil
}

// kinshipOfVoucher looks at the follower's last event, and at the log's first ones, which even an old backup has.
func kinshipOfVoucher(ctx context.Context, log Log, follower Follower, trace Trace) (kinship, error) {
	found := sameIDs
	last, err := history.Scanner{Log: log}.Event(ctx, trace.VoucherID, trace.Mark.Version)
	switch {
	case err != nil:
		return found, err
	case last.Event.Mark() == trace.Mark:
		return related, nil
	case last.Event.Version == trace.Mark.Version:
		found = conflicting
	}
	opening, err := openingOf(ctx, log, trace)
	if err != nil {
		return found, err
	}
	for i := range opening {
		switch recollection, err := follower.Recall(ctx, &opening[i]); {
		case err != nil:
			return found, err
		case recollection == Seen:
			return related, nil
		case recollection == NotSeen:
			found = conflicting
		}
	}
	return found, nil
}

// openingOf returns a voucher's first events, as far as the follower has come.
func openingOf(ctx context.Context, log Log, trace Trace) (events []domain.Event, err error) {
	for record, err := range log.Read(ctx, trace.VoucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		if len(events) == openingEvents || record.Event.Version > trace.Mark.Version {
			break
		}
		if record.IsEvent() {
			events = append(events, record.Event)
		}
	}
	return events, nil
}
