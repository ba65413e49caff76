package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/reconciler"
)

type reconcileCommand struct {
	Voucher   string `placeholder:"ID" help:"Compare only this voucher."`
	Deep      bool   `help:"Compare order by order, and name those that differ."`
	Repair    bool   `help:"Mend Redis and Postgres from the log."`
	AcceptLog bool   `help:"End a halt: save the orders that the log lacks to a file, then drop them. Implies --repair."`
	SaveDir   string `placeholder:"DIR" default:"." help:"Where --accept-log saves them. Default: the current folder."`
	JSON      bool   `name:"json" help:"Print JSON in place of the table."`
	toolFlags
}

func (*reconcileCommand) Help() string {
	return `It exits with 0 if the stores agree (or now do), 1 on drift or a halt, and 2 if it could not check. A store that is only behind the log is lagging, which is no drift. A voucher whose log has lost or broken events is halted.

Examples:

	voucherd reconcile --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop
	voucherd reconcile --data ./sale --voucher xmas --deep --repair`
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
	case !agree:
		return exitError{status: exitFailed}
	}
	return nil
}

func (c *reconcileCommand) reconcile(ctx context.Context, logger zerolog.Logger) ([]*reconciler.Report, error) {
	ids := []string{strings.TrimSpace(c.Voucher)}
	if err := domain.CheckVoucherID("--voucher", ids[0]); c.Voucher != "" && err != nil {
		return nil, err
	}
	s, loader, err := c.openAll(ctx, opening{createLog: c.AcceptLog, restoresLog: c.AcceptLog, logger: logger})
	if err != nil {
		return nil, err
	}
	defer s.close()
	r := s.reconciler(loader)
	if c.Voucher == "" {
		if ids, err = r.VoucherIDs(ctx); err != nil {
			return nil, err
		}
	}
	reports := []*reconciler.Report{}
	for _, id := range ids {
		report, err := c.reconcileOne(ctx, r, id)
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

func (c *reconcileCommand) reconcileOne(ctx context.Context, r *reconciler.Reconciler, id string) (*reconciler.Report, error) {
	depth := reconciler.Counts
	if c.Deep {
		depth = reconciler.Deep
	}
	if c.Repair || c.AcceptLog {
		return r.Repair(ctx, id, reconciler.RepairOptions{Depth: depth, AcceptLog: c.AcceptLog, SaveDir: c.SaveDir})
	}
	return r.Check(ctx, id, depth)
}

func printReports(out io.Writer, reports []*reconciler.Report) error {
	if len(reports) == 0 {
		_, err := fmt.Fprintln(out, "There are no vouchers.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "VOUCHER\tLOG\tREDIS\tPOSTGRES\tORDER ROWS\tVERDICT")
	for _, r := range reports {
		rows := "-"
		if r.Postgres.Orders != nil {
			rows = strconv.FormatInt(*r.Postgres.Orders, 10)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.VoucherID, describeSide(r.Log), describeSide(r.Gate), describeSide(r.Postgres), rows, describeVerdict(r))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, r := range reports {
		if details := describeDetails(r); len(details) > 0 {
			fmt.Fprintf(out, "\n%s:\n  %s\n", r.VoucherID, strings.Join(details, "\n  "))
		}
	}
	return nil
}

func describeSide(side reconciler.Side) string {
	switch {
	case side.State != "present":
		return side.State
	case side.Remaining == domain.Unlimited:
		return fmt.Sprintf("unlimited at v%d", side.Version)
	default:
		return fmt.Sprintf("%d left at v%d", side.Remaining, side.Version)
	}
}

func describeVerdict(r *reconciler.Report) string {
	var notes []string
	if behind := r.Log.Version - r.Postgres.Version; r.Verdict == reconciler.Lag && behind > 0 {
		notes = append(notes, fmt.Sprintf("Postgres %d behind", behind))
	}
	if r.Verdict == reconciler.Lag && r.Outbox > 0 {
		notes = append(notes, fmt.Sprintf("%d in the outbox", r.Outbox))
	}
	if len(r.Repaired) > 0 && r.Agrees() {
		notes = append(notes, "repaired")
	}
	if len(notes) == 0 {
		return string(r.Verdict)
	}
	return fmt.Sprintf("%s (%s)", r.Verdict, strings.Join(notes, ", "))
}

func describeDetails(r *reconciler.Report) (lines []string) {
	for _, finding := range r.Repaired {
		lines = append(lines, "was wrong in "+finding.Store+": "+finding.Detail)
	}
	for _, finding := range r.Findings {
		lines = append(lines, finding.Store+": "+finding.Detail)
	}
	if len(r.DifferingOrders) > reconciler.NamedOrders {
		for _, id := range r.DifferingOrders {
			lines = append(lines, "differs: order "+id.String())
		}
	}
	for i := range r.LostOrders {
		order := &r.LostOrders[i]
		line := fmt.Sprintf("the log lacks order %s of %q, %s", order.ID, order.UserID, order.Status)
		if order.StatusInLog != "" {
			line = fmt.Sprintf("the log lacks that order %s of %q is %s, and has it %s", order.ID, order.UserID, order.Status, order.StatusInLog)
		}
		if order.Unconfirmed {
			line += " (unconfirmed: the request may have been refused)"
		}
		lines = append(lines, line)
	}
	if r.SavedTo != "" {
		lines = append(lines, fmt.Sprintf("%d orders were saved to %s and dropped.", len(r.LostOrders), r.SavedTo))
	}
	if r.Advice != "" {
		lines = append(lines, r.Advice)
	}
	return lines
}
