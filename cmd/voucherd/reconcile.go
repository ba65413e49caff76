package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/reconciler"
)

type reconcileCommand struct {
	Voucher   string `placeholder:"ID" help:"Compare only this voucher."`
	Deep      bool   `help:"Compare every order and entry, and name those that differ."`
	Repair    bool   `help:"Mend Redis and Postgres from the log."`
	Recover   bool   `help:"Write the vouchers, orders, entries and draws that the log has lost again, from Redis and Postgres. Implies --repair."`
	AcceptLog bool   `help:"End a halt: save the orders and entries that the log lacks to a file, then drop them. Implies --repair."`
	SaveDir   string `placeholder:"DIR" default:"." help:"Where orders and entries are saved before they are dropped. Default: the current folder."`
	JSON      bool   `name:"json" help:"Print JSON in place of the table."`
	toolFlags
}

func (*reconcileCommand) Help() string {
	return `It exits with 0 if the stores agree (or now do), 1 on drift, a halt or a recovery that has left something out, and 2 if it could not check. A store that is only behind the log is lagging, which is no drift. A voucher whose log has lost or broken events is halted.

Examples:

	voucherd reconcile --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop
	voucherd reconcile --data ./sale --voucher xmas --deep --repair
	voucherd reconcile --recover`
}

func (c *reconcileCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	reports, err := c.reconcile(ctx, logger)
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	agree := !slices.ContainsFunc(reports, func(r *reconciler.Report) bool { return !r.Agrees() })
	if c.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(struct {
			Agree    bool                 `json:"agree"`
			Vouchers []*reconciler.Report `json:"vouchers"`
		}{agree, reports})
	} else {
		err = printReports(os.Stdout, reports)
	}
	switch {
	case err != nil || slices.ContainsFunc(reports, func(r *reconciler.Report) bool { return r.Verdict == reconciler.Unchecked }):
		return exitError{exitUnchecked, err}
	case !agree, slices.ContainsFunc(reports, func(r *reconciler.Report) bool { return len(r.NotRestored) > 0 }):
		return exitError{status: exitFailed}
	}
	return nil
}

func (c *reconcileCommand) reconcile(ctx context.Context, logger zerolog.Logger) ([]*reconciler.Report, error) {
	ids := []string{strings.TrimSpace(c.Voucher)}
	if err := domain.CheckVoucherID("--voucher", ids[0]); c.Voucher != "" && err != nil {
		return nil, err
	}
	if c.Recover && c.AcceptLog {
		return nil, errors.New("--recover restores lost orders and --accept-log drops them: give one of the two")
	}
	endsLoss := c.Recover || c.AcceptLog
	s, loader, err := c.openAll(ctx, opening{createLog: endsLoss, restoresLog: endsLoss, logger: logger})
	if err != nil {
		return nil, err
	}
	defer s.close()
	r := s.reconciler(loader)
	r.Logger = logger
	if c.Voucher == "" {
		if ids, err = r.VoucherIDs(ctx); err != nil {
			return nil, err
		}
	}
	warnOfFormat := sync.OnceFunc(func() {
		logger.Warn().Msg("writing a repair into the log, in format 2: from there on, a projector or consumer that knows only format 1 stops")
	})
	bar := newQuietProgress("reconcile")
	defer bar.finish()
	var agreeing map[string]*reconciler.Report
	if c.Voucher == "" && !c.Deep {
		agreeing = r.Sweep(ctx, ids, bar.setStage)
	}
	reports := []*reconciler.Report{}
	var looked int64
	for _, id := range ids {
		if report := agreeing[id]; report != nil {
			reports = append(reports, report)
			continue
		}
		if c.Voucher == "" {
			bar.setStage("closer looks", looked, int64(len(ids)-len(agreeing)))
			looked++
		}
		report, err := c.reconcileOne(ctx, r, id, warnOfFormat)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil: // The others are still worth a look, and their repairs a report.
			reports = append(reports, reconciler.Failed(id, hidePasswords(err.Error())))
		case report != nil:
			reports = append(reports, report)
		case c.Voucher != "":
			return nil, fmt.Errorf("no store has a voucher %s", id)
		}
	}
	return reports, nil
}

func (c *reconcileCommand) reconcileOne(ctx context.Context, r *reconciler.Reconciler, id string, beforeWrite func()) (*reconciler.Report, error) {
	depth := reconciler.Counts
	if c.Deep {
		depth = reconciler.Deep
	}
	if c.Repair || c.Recover || c.AcceptLog {
		return r.Repair(ctx, id, reconciler.RepairOptions{
			Depth: depth, Recover: c.Recover, AcceptLog: c.AcceptLog, SaveDir: c.SaveDir, BeforeWrite: beforeWrite,
		})
	}
	return r.Check(ctx, id, depth)
}
