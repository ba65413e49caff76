package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"voucherd/domain"
	"voucherd/internal/reconciler"
)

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
	if len(r.DifferingEntries) > reconciler.NamedOrders {
		for _, userID := range r.DifferingEntries {
			lines = append(lines, fmt.Sprintf("differs: entry of %q", userID))
		}
	}
	recovered := !r.LossAccepted && (r.Restored > 0 || r.RestoredEntries > 0 || r.RestoredDraw || len(r.NotRestored) > 0)
	for i := range r.LostOrders {
		if order := &r.LostOrders[i]; !recovered || order.Unconfirmed {
			lines = append(lines, describeLostOrder(order, recovered))
		}
	}
	switch {
	case recovered:
		lines = append(lines, describeRecovery(r)...)
	case r.LossAccepted:
		lines = append(lines, describeAcceptance(r)...)
	default:
		lines = append(lines, describeLostList(r)...)
	}
	if r.Advice != "" {
		lines = append(lines, r.Advice)
	}
	return lines
}

func describeLostOrder(order *reconciler.LostOrder, recovered bool) string {
	line := fmt.Sprintf("the log lacks order %s of %q, %s", order.ID, order.UserID, order.Status)
	switch {
	case recovered:
		line = fmt.Sprintf("the gate had order %s of %q as %s", order.ID, order.UserID, order.Status)
	case order.StatusInLog != "":
		line = fmt.Sprintf("the log lacks that order %s of %q is %s, and has it %s", order.ID, order.UserID, order.Status, order.StatusInLog)
	}
	if order.Unconfirmed {
		line += " (unconfirmed: the request may have got a 503)"
	}
	return line
}

// describeLostList only counts, since a list may be a thousand times as long as the stock.
func describeLostList(r *reconciler.Report) (lines []string) {
	if len(r.LostEntries) > 0 {
		lines = append(lines, fmt.Sprintf("the log lacks %d entries or their last steps, which --json lists", len(r.LostEntries)))
	}
	switch {
	case r.LostDraw == nil:
	case r.LostDraw.Randomness == "":
		lines = append(lines, "the log lacks the closing of the draw")
	default:
		lines = append(lines, "the log lacks the draw, which had the randomness "+r.LostDraw.Randomness)
	}
	return lines
}

func describeAcceptance(r *reconciler.Report) []string {
	dropped := fmt.Sprintf("%d orders", len(r.LostOrders))
	if len(r.LostEntries) > 0 {
		dropped += fmt.Sprintf(" and %d entries", len(r.LostEntries))
	}
	lines := []string{fmt.Sprintf("%s were saved to %s and dropped.", dropped, r.SavedTo)}
	if r.RestoredDraw {
		lines = append(lines, "The draw was kept with its draw_at, so that there is no second one.")
	}
	return append(lines, r.NotRestored...)
}

func describeRecovery(r *reconciler.Report) []string {
	lines := []string{fmt.Sprintf("Orders restored: %d.", r.Restored)}
	if r.KeysLost {
		lines = append(lines, "The gate no longer had all their idempotency keys, so a retry with one may count as a new request.")
	}
	if r.RestoredEntries > 0 {
		lines = append(lines, fmt.Sprintf("Entries restored: %d.", r.RestoredEntries))
	}
	if r.RestoredDraw {
		lines = append(lines, "The draw is restored.")
	}
	for _, what := range r.NotRestored {
		lines = append(lines, "Could not restore: "+what)
	}
	if r.SavedTo != "" {
		lines = append(lines, "What was not restored is in "+r.SavedTo+".")
	}
	return lines
}
