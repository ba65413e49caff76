package redisscripts

import (
	"context"
	"maps"
	"slices"

	"voucherd/domain"
)

var installScript = script("gate.lua", "install.lua")

// retention says how long install.lua keeps a gate's records.
type retention string

const (
	keepLong    retention = "long"
	keepBriefly retention = "briefly"
	keepNone    retention = "none"
)

// Install replaces a gate by the state of a sale, whose last event the mark names. It does so in
// one step, and only if the gate is missing, or is not live and is still as seen was before the
// log was read, or is a summary at this mark. Otherwise it reports false: somebody else has been quicker.
func (g *Gate) Install(ctx context.Context, voucherID string, sale *domain.Sale, mark Mark, seen *Snapshot) (bool, error) {
	return g.install(ctx, voucherID, sale, mark, seen, keepLong)
}

// InstallBriefly is Install of a gate that becomes a [Summary] two minutes after its last command,
// unless one of them has caused an event.
func (g *Gate) InstallBriefly(ctx context.Context, voucherID string, sale *domain.Sale, mark Mark, seen *Snapshot) (bool, error) {
	return g.install(ctx, voucherID, sale, mark, seen, keepBriefly)
}

// InstallSummary is Install of a [Summary].
func (g *Gate) InstallSummary(ctx context.Context, voucherID string, voucher *domain.Voucher, mark Mark, seen *Snapshot) (bool, error) {
	sale := &domain.Sale{History: domain.History{Voucher: *voucher}}
	if voucher.Version == 0 { // A marker has no records anyway.
		return g.Install(ctx, voucherID, sale, mark, seen)
	}
	return g.install(ctx, voucherID, sale, mark, seen, keepNone)
}

func (g *Gate) install(ctx context.Context, voucherID string, sale *domain.Sale, mark Mark, seen *Snapshot, keep retention) (bool, error) {
	staging := newStager(g, voucherID)
	if keep == keepNone { // A gate without its tables' sizes counts as a summary.
		return staging.switchTo(ctx, sale, nil, mark, seen, keep)
	}
	sizes, err := staging.stage(ctx, sale)
	if err != nil {
		staging.discard(ctx)
		return false, err
	}
	return staging.switchTo(ctx, sale, sizes, mark, seen, keep)
}

// switchTo makes the staged tables the gate's. It reads none of the sale's records.
func (s *stager) switchTo(ctx context.Context, sale *domain.Sale, sizeFields map[string]string, mark Mark, seen *Snapshot, keep retention) (bool, error) {
	fields := voucherFields(&sale.Voucher)
	maps.Copy(fields, sizeFields)
	maps.Copy(fields, map[string]string{
		"state": string(Live), "mark": mark.encode(), "mark_version": decimal(sale.Version),
		"taken_version": decimal(sale.TakenVersion), "waiting_since": decimal(sale.WaitingSince),
		"at": decimal(sale.At), "chunks": "0", "lease_until": "0",
	})
	if sale.Version > 0 {
		fields["terms"] = fields["latest_terms"]
	}

	args := gateArgs(string(seen.State), seen.Mark.stored, string(keep))
	for name, value := range fields {
		args = append(args, name, value)
	}
	keys := gateKeys(s.voucherID, slices.Concat(s.keys, earlierKeys(s.voucherID))...)
	result, err := installScript.Run(ctx, s.gate.client, keys, args).Text()
	if result == "incomplete" {
		return false, errStagingLost
	}
	return result == "installed", err
}
