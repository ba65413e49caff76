package loadtest

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"voucherd/domain"
	"voucherd/internal/drawcheck"
	"voucherd/internal/pause"
)

const (
	// farAhead is the draw_at while the buyers enter. A rehearsal that is cut short is never drawn.
	farAhead = "2200-01-01T00:00:00Z"
	// drawTerms need no payment, so that no unit expires and passes on during or after the rehearsal.
	drawTerms = `,"payment":"none","draw_at":"` + farAhead + `"`
	// A PATCH has to arrive before the draw_at that it sets. The lead doubles until one does.
	firstLead, longestLead = 250 * time.Millisecond, time.Minute
	pollEvery              = 20 * time.Millisecond
)

// DrawFigures are those of a rehearsed draw. Its steps are timed by polling.
type DrawFigures struct {
	Source  string `json:"source"`
	Winners int    `json:"winners"`
	// ClosingSeconds runs from draw_at to the closing, and ServingSeconds from the randomness to the last winner.
	ClosingSeconds   float64 `json:"closing_seconds"`
	ServingSeconds   float64 `json:"serving_seconds"`
	WinnersPerSecond float64 `json:"winners_per_second"`
	// Objections are what the verifier has found wrong, or could not check.
	Objections []string `json:"objections,omitempty"`
}

// checkChain fails before anybody enters if the service uses another chain, since the draw could not be verified.
func (r *rehearsal) checkChain(ctx context.Context) error {
	draw, err := r.client.admin(ctx, http.MethodGet, r.voucherPath()+"/draw", "")
	if err != nil {
		return fmt.Errorf("read the draw: %w", err)
	}
	if draw.Chain != "" && draw.Chain != r.Chain.Chain {
		return fmt.Errorf("the service draws with the chain %.64q: give the same --beacon-chain as it has", draw.Chain)
	}
	return nil
}

// finishDraw has the draw held, now that all have entered, and judges it.
func (r *rehearsal) finishDraw(ctx context.Context, result *Result) error {
	if err := r.bringDrawForward(ctx); err != nil {
		return fmt.Errorf("bring draw_at forward: %w", err)
	}
	draw, err := r.awaitRandomness(ctx)
	if err != nil {
		return err
	}
	serving, err := r.awaitWinners(ctx)
	if err != nil {
		return err
	}
	stored, err := r.fetchStored(ctx, result)
	if err != nil {
		return err
	}
	report, err := drawcheck.Verify(ctx, drawcheck.Config{URL: r.URLs[0], VoucherID: r.voucherID, Chain: r.Chain, Patience: r.Patience})
	if err != nil {
		return fmt.Errorf("verify the draw: %w", err)
	}
	result.Draw = &DrawFigures{Source: draw.Source, ClosingSeconds: draw.ClosedAt.UTC().Sub(draw.DrawAt.UTC()).Seconds(), ServingSeconds: serving.Seconds()}
	result.judgeDraw(r.buyers, stored, report)
	result.Draw.WinnersPerSecond = float64(result.Draw.Winners) / max(serving, 1).Seconds()
	return nil
}

// bringDrawForward goes by the server's clock, which may differ from this machine's.
func (r *rehearsal) bringDrawForward(ctx context.Context) error {
	for lead := firstLead; ; lead *= 2 {
		voucher, err := r.client.admin(ctx, http.MethodGet, r.voucherPath(), "")
		if err != nil || voucher.DrawAt.String() != farAhead { // A PATCH without an answer may have worked.
			return err
		}
		drawAt := domain.TimeOf(voucher.ServerTime.UTC().Add(lead))
		answer, err := r.client.admin(ctx, http.MethodPatch, r.voucherPath(), fmt.Sprintf(`{"draw_at":%q,"reason":"all have entered"}`, drawAt))
		cameLate := answer.status == http.StatusBadRequest || answer.Code == string(domain.DrawHasCome)
		if !cameLate || lead > longestLead {
			return err
		}
	}
}

func (r *rehearsal) awaitRandomness(ctx context.Context) (reply, error) {
	isClosed, giveUp := false, time.Now().Add(r.Patience)
	for pause.For(ctx, pollEvery) {
		draw, err := r.client.admin(ctx, http.MethodGet, r.voucherPath()+"/draw", "")
		switch {
		case err != nil:
			return draw, fmt.Errorf("read the draw: %w", err)
		case draw.Randomness != "":
			return draw, nil
		case draw.ClosedAt != 0 && !isClosed:
			isClosed, giveUp = true, time.Now().Add(r.Patience+r.waitForRound(&draw))
		case time.Now().After(giveUp) && draw.Round != 0:
			return draw, fmt.Errorf("the draw has waited %s for round %d; can the service reach its beacon?", r.Patience, draw.Round)
		case time.Now().After(giveUp):
			return draw, fmt.Errorf("the draw has stood still for %s; is a projector running?", r.Patience)
		}
	}
	return reply{}, ctx.Err()
}

// waitForRound is how long after its closing a draw has to wait for the beacon.
func (r *rehearsal) waitForRound(draw *reply) time.Duration {
	if draw.Round == 0 {
		return 0
	}
	return r.Chain.DueAt(r.Chain.RoundFor(draw.ClosedAt)).UTC().Sub(draw.ClosedAt.UTC())
}

// awaitWinners returns how long the serving took. If it stands still, the verdict finds the missing winners.
func (r *rehearsal) awaitWinners(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	for version, movedAt := int64(0), began; ; pause.For(ctx, pollEvery) {
		voucher, err := r.client.admin(ctx, http.MethodGet, r.voucherPath(), "")
		switch {
		case err != nil:
			return 0, fmt.Errorf("read the voucher after the draw: %w", err)
		case voucher.Remaining <= 0 || voucher.Waiting == 0:
			return time.Since(began), nil
		case voucher.Version > version:
			version, movedAt = voucher.Version, time.Now()
		case time.Since(movedAt) > r.Patience:
			return movedAt.Sub(began), nil
		}
	}
}
