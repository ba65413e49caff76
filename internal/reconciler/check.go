package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/reload"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// Reconciler compares and repairs vouchers.
type Reconciler struct {
	Gate     *redisscripts.Gate
	Log      eventstore.Log
	Postgres *projector.Store
	Loader   *reload.Loader
	Locks    reload.Locker
	// Logger is told why a Sweep has stopped early.
	Logger zerolog.Logger
}

// Depth says how much a comparison reads.
type Depth int

const (
	// Glance compares counts and changes nothing. It reads a few events, however long the log.
	Glance Depth = iota
	// Counts is Glance, and checks that each event follows from the one before. If the log seems
	// at fault it goes on as Deep, which halts the voucher.
	Counts
	// Deep compares every order and entry.
	Deep
)

// VoucherIDs lists every voucher that any store knows.
func (r *Reconciler) VoucherIDs(ctx context.Context) ([]string, error) {
	all := map[string]bool{}
	for name, list := range map[string]func(context.Context) ([]string, error){
		"the log": r.Log.Vouchers, "the notes of halts": r.Loader.NotedIDs, "the gate": r.Gate.Vouchers, "Postgres": r.Postgres.VoucherIDs,
	} {
		ids, err := list(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the vouchers in %s: %w", name, err)
		}
		for _, id := range ids {
			all[id] = true
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}

// Check compares one voucher. It returns nil if no store has anything of it. A drift is reported
// only if a second look shows it too, since a reload between two reads can look like one.
func (r *Reconciler) Check(ctx context.Context, voucherID string, depth Depth) (*Report, error) {
	report, err := r.checkOnce(ctx, voucherID, depth)
	if err == nil && report != nil && report.Verdict == Drift {
		return r.checkOnce(ctx, voucherID, depth)
	}
	return report, err
}
