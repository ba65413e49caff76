package reconciler

import (
	"context"
	"maps"

	"voucherd/eventstore"
	"voucherd/internal/history"
)

// searchHints is what is known of a voucher's log before a quick look, which renews the landmarks.
type searchHints struct {
	landmarks history.Landmarks
	// outline is set if the whole log has just been read.
	outline *history.Outline
}

// earliest returns the position of the first landmark, or zero if there are none.
func (h *searchHints) earliest() (earliest eventstore.Position) {
	for _, position := range h.landmarks {
		if earliest.IsZero() || position.Before(earliest) {
			earliest = position
		}
	}
	return earliest
}

// quickLook makes the comparisons of a Glance with a request or two to the log. It only ever clears a
// voucher: it returns no report if anything is amiss or fails, and leaves the verdict to Check.
func (r *Reconciler) quickLook(ctx context.Context, p *page, voucherID string, known *searchHints) *Report {
	if p == nil {
		return nil
	}
	c := &comparison{Reconciler: r, Report: &Report{VoucherID: voucherID}, identity: p.identity}
	var postgresErr error
	if snapshot := p.postgres[voucherID]; snapshot != nil {
		c.takePostgres(snapshot)
	} else {
		postgresErr = c.readPostgres(ctx)
	}
	err := c.readGate(ctx)
	if err == nil && p.noted[voucherID] {
		c.noted, err = r.Loader.NotedHalt(ctx, voucherID)
	}
	if err != nil {
		return nil
	}
	landmarks := history.Landmarks{}
	maps.Copy(landmarks, known.landmarks)
	if mark := &c.gate.Mark; mark.Log == p.identity {
		landmarks[mark.Version] = mark.Position
	}
	guide := history.NewGuide(r.Log, landmarks)
	if known.outline != nil {
		guide.Take(&known.outline.Terms)
	}
	c.scanner = guide
	if c.compareStores(ctx) != nil || c.suspect || c.Report.Log.State == absent {
		return nil
	}
	if known.outline != nil && guide.Head().Position.Before(known.outline.Last) {
		return nil // The broker's index of the voucher lacks what the log has.
	}
	known.landmarks = guide.Found()
	c.conclude(postgresErr)
	if c.Verdict == Drift || c.Verdict == Halted {
		return nil
	}
	return c.Report
}
