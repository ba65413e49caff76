package reconciler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/failures"
	"voucherd/internal/ordering"
	"voucherd/internal/pause"
)

const (
	// forgottenAfter is longer than a live appender leaves an event in the outbox.
	forgottenAfter = time.Second
	// idlePerPass is how many idle vouchers a pass checks, in rotation. Every old sale gets its turn, and a pass
	// costs the same however many there are.
	idlePerPass     = 3
	checkTimeout    = 5 * time.Minute
	postgresTimeout = 2 * time.Second
	maxTroubles     = 100
)

// Pass is the result of one periodic pass, which all instances share through the gate's Redis.
type Pass struct {
	At      domain.Time `json:"at"`
	Checked int         `json:"checked"`
	// Drifting and Halted count vouchers. Troubles has the reports of the first hundred.
	Drifting         int       `json:"drifting"`
	Halted           int       `json:"halted"`
	Troubles         []*Report `json:"troubles"`
	OutboxAgeSeconds float64   `json:"outbox_age_seconds"`
	// Cursor is the last idle voucher that has had its turn.
	Cursor string `json:"cursor"`
}

// Periodic is the reconciler inside `serve`. It flushes forgotten outboxes, reloads gates that are
// wrong and halts what must halt. It reports drift in Postgres and leaves that to an operator.
type Periodic struct {
	*Reconciler
	Service *ordering.Service
	Every   time.Duration
	Logger  zerolog.Logger

	// known has the hints for the vouchers of this instance's latest pass.
	known map[string]*searchHints
}

// Run makes a pass whenever no instance has made one for the interval.
func (p *Periodic) Run(ctx context.Context) {
	failed := &failures.Reporter{Logger: p.Logger, Message: "a reconcile pass failed", Count: p.Service.Metrics.FailedPasses("reconciler").Inc}
	for pause.For(ctx, p.Every) {
		_, err := p.Locks.Try(ctx, "reconcile", func(ctx context.Context) error {
			last, err := p.LastPass(ctx)
			if err != nil || last != nil && time.Since(last.At.UTC()).Abs() < p.Every/2 {
				return err
			}
			return p.runPass(ctx, last)
		})
		if ctx.Err() == nil {
			failed.Report(err)
		}
	}
}

// LastPass returns nil if Redis knows of none.
func (r *Reconciler) LastPass(ctx context.Context) (*Pass, error) {
	stored, err := r.Gate.LastPass(ctx)
	var pass Pass
	if err != nil || json.Unmarshal(stored, &pass) != nil {
		return nil, err
	}
	return &pass, nil
}

// runPass looks at the vouchers that were written to lately, those in trouble, and a few others.
func (p *Periodic) runPass(ctx context.Context, last *Pass) error {
	started := time.Now()
	pass := &Pass{At: domain.TimeOf(started), Troubles: []*Report{}}
	ids, err := p.Gate.Watched(ctx)
	if err != nil {
		return err
	}
	if last == nil { // A gate that has forgotten the last pass has forgotten its halts too.
		noted, err := p.Loader.NotedIDs(ctx)
		if err != nil {
			return err
		}
		ids = append(ids, noted...)
	}
	fromPostgres, postgresIsUp := p.pickFromPostgres(ctx, last, pass)
	ids = append(ids, fromPostgres...)
	slices.Sort(ids)
	var firstFailure error
	for id, shared := range p.inPages(ctx, slices.Compact(ids), postgresIsUp) {
		report, err := p.checkAndReload(ctx, shared, id, postgresIsUp)
		if err != nil && (ctx.Err() != nil || !p.Service.Ready()["log"] || !p.Service.Ready()["gate"]) {
			return err
		}
		if err != nil {
			p.Logger.Warn().Err(err).Str("voucher", id).Msg("could not reconcile the voucher")
			firstFailure = cmp.Or(firstFailure, fmt.Errorf("voucher %s: %w", id, err))
		}
		if report != nil {
			p.note(pass, last, report)
		}
		if err != nil || report != nil && !report.Agrees() {
			if err := p.Gate.Watch(ctx, id, time.Now().Add(time.Minute)); err != nil {
				return err
			}
		}
	}
	if err := p.Gate.Unwatch(ctx, started); err != nil {
		return err
	}
	result, err := json.Marshal(pass)
	if err != nil {
		return err
	}
	return cmp.Or(p.Gate.SetLastPass(ctx, result), firstFailure)
}

func (p *Periodic) pickFromPostgres(ctx context.Context, last, pass *Pass) (ids []string, isUp bool) {
	ctx, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	if last != nil {
		pass.Cursor = last.Cursor // It stays if Postgres fails, or each failure would begin the round again.
	}
	ids, err := p.Postgres.StalledIDs(ctx)
	if err != nil {
		return nil, false
	}
	idle, err := p.Postgres.Vouchers(ctx, domain.VoucherQuery{After: pass.Cursor, Limit: idlePerPass})
	if err != nil {
		return ids, true // They get their turn in a later pass.
	}
	for i := range idle {
		ids = append(ids, idle[i].ID)
	}
	pass.Cursor = ""
	if len(idle) == idlePerPass {
		pass.Cursor = idle[len(idle)-1].ID
	}
	return ids, true
}

// checkAndReload compares one voucher. It reloads a gate that is wrong, and flushes a forgotten outbox.
func (p *Periodic) checkAndReload(ctx context.Context, shared *page, voucherID string, postgresIsUp bool) (*Report, error) {
	timeout := checkTimeout
	if !postgresIsUp { // Each voucher waits half of the timeout for a frozen Postgres, so keep it short.
		timeout = postgresTimeout
	}
	report, err := p.glance(ctx, shared, voucherID, timeout)
	if err != nil || report == nil {
		return nil, err
	}
	switch {
	case report.Verdict == Halted:
		// This copies the halt to the gate or the log's server, if one of them has lost it.
		err = p.reload(ctx, voucherID)
	case report.needsReload:
		// A reload halts the voucher if the fault is the log's.
		p.Logger.Warn().Str("voucher", voucherID).Interface("findings", report.Findings).Msg("reloading a gate that differs from the log")
		if err := p.reload(ctx, voucherID); err != nil {
			return report, err
		}
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return p.Check(bounded, voucherID, Glance)
	case report.OutboxAgeSeconds > forgottenAfter.Seconds():
		err = p.Service.Sync(voucherID)
	}
	return report, err
}

func (p *Periodic) glance(ctx context.Context, shared *page, voucherID string, timeout time.Duration) (*Report, error) {
	quick, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if report := p.quickLook(quick, shared, voucherID, p.known[voucherID]); report != nil {
		return report, nil
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.Check(bounded, voucherID, Glance)
}

func (p *Periodic) reload(ctx context.Context, voucherID string) error {
	if err := p.Gate.Invalidate(ctx, voucherID); err != nil {
		return err
	}
	return p.Loader.Reload(ctx, voucherID)
}

// note adds a report to the pass, and logs a trouble when it is new.
func (p *Periodic) note(pass, last *Pass, report *Report) {
	pass.Checked++
	pass.OutboxAgeSeconds = max(pass.OutboxAgeSeconds, report.OutboxAgeSeconds)
	switch report.Verdict {
	case Drift:
		pass.Drifting++
	case Halted:
		pass.Halted++
	case OK, Lag, Unchecked:
		return
	}
	if len(pass.Troubles) == maxTroubles {
		return
	}
	pass.Troubles = append(pass.Troubles, report)
	same := func(r *Report) bool { return r.VoucherID == report.VoucherID && r.Verdict == report.Verdict }
	if last == nil || !slices.ContainsFunc(last.Troubles, same) {
		p.Logger.Error().Str("voucher", report.VoucherID).Str("verdict", string(report.Verdict)).
			Interface("findings", report.Findings).Msg(report.Advice)
	}
}
