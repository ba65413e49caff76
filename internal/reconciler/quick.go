package reconciler

import (
	"context"
	"maps"

	"voucherd/internal/history"
	"voucherd/projector"
)

// pageSize is how many vouchers share one read of Postgres.
const pageSize = 500

// page is what the quick looks at some vouchers have in common.
type page struct {
	identity string
	// noted has the vouchers that the log's server may have a halt of.
	noted map[string]bool
	// postgres is nil if each voucher has to ask for itself.
	postgres map[string]*projector.Snapshot
}

// readPage returns nil if the log is in doubt, as it is when its leader has a hole that the other
// replicas lack. Check then names the cause for each voucher that it concerns.
func (r *Reconciler) readPage(ctx context.Context, ids []string, askPostgres bool) *page {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout/2)
	defer cancel()
	p := &page{noted: map[string]bool{}}
	if askPostgres {
		p.postgres, _ = r.Postgres.Snapshots(ctx, ids) // One voucher's row may be at fault.
	}
	status, err := history.Status(ctx, r.Log)
	if err != nil {
		return nil
	}
	p.identity = status.Identity
	noted, err := r.Loader.NotedIDs(ctx)
	if err != nil {
		return nil
	}
	for _, id := range noted {
		p.noted[id] = true
	}
	return p
}

// quickLook makes the comparisons of a Glance with a request or two to the log. It only ever clears a
// voucher: it returns no report if anything is amiss or fails, and leaves the verdict to Check.
func (r *Reconciler) quickLook(ctx context.Context, p *page, voucherID string, known *guidance) *Report {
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

// guidance is what is known of a voucher's log before a quick look, which renews the landmarks.
type guidance struct {
	landmarks history.Landmarks
	// outline is set if the whole log has just been read.
	outline *history.Outline
}
