package draw

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/history"
	"voucherd/internal/pause"
)

const (
	// maxClockLag is how far the gate's clock may be behind when a draw is closed. It is well below the six
	// seconds between a closing and its round.
	maxClockLag = 2 * time.Second
	// maxSteps allows for the three steps of a draw, and for a few refusals.
	maxSteps = 8
	// A relay gets a round a moment after it is due, so a fetch is tried several times before it counts as failed.
	fetchTries, fetchEvery = 8, 250 * time.Millisecond
)

// job is one voucher's draw.
type job struct {
	*Runner
	voucherID string
	logger    zerolog.Logger
	// closed has the tickets if this job has closed the draw, which spares the ranking a second read of the log.
	closed *ticketFold
}

// finish takes the steps that are left. It stops without an error if the draw is not due after all.
func (j *job) finish(ctx context.Context) error {
	for range maxSteps {
		askedAt := time.Now()
		view, err := j.Sales.Execute(j.voucherID, domain.Command{Action: domain.View})
		if err != nil || view.Outcome.Refused() {
			return err
		}
		switch voucher := view.Voucher; {
		case voucher.DrawAt == 0 || view.Now < voucher.DrawAt && voucher.Draw.ClosedAt == 0:
			return nil
		case voucher.Draw.ClosedAt == 0 && voucher.Beacon.Chain != "" && askedAt.Sub(view.Now.UTC()) > maxClockLag:
			return errors.New("the gate's clock is behind this instance's, so the round that follows the closing might be known already")
		case voucher.Draw.ClosedAt == 0:
			err = j.close(ctx)
		case voucher.Draw.Randomness == "":
			err = j.hold(ctx, voucher)
		default:
			return j.writePlaces(ctx, &voucher.Draw)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("its steps keep being refused, as when its terms change again and again")
}

// close takes the tickets from the log, since the gate may be wrong and a logged digest cannot be changed.
func (j *job) close(ctx context.Context) error {
	if err := j.Sales.Sync(j.voucherID); err != nil {
		return err
	}
	read, err := j.readTickets(ctx)
	if err != nil {
		return err
	}
	closing := &domain.Draw{Tickets: int64(len(read.buyerOf)), Digest: read.digest}
	command := domain.Command{Action: domain.CloseDraw, Actor: domain.BySystem, Draw: closing, TermsVersion: read.TermsVersion}
	if read.At < read.DrawAt { // An entry from before draw_at may still be on its way to the log.
		command.UpToVersion = read.Version
	}
	answer, err := j.Sales.Execute(j.voucherID, command)
	if answer.Outcome == domain.Done {
		j.closed = read
		j.logger.Info().Int64("entries", closing.Tickets).Str("digest", closing.Digest).Msg("closed a draw")
	}
	return err
}

func (j *job) readTickets(ctx context.Context) (*ticketFold, error) {
	select {
	case j.foldSlots <- struct{}{}:
		defer func() { <-j.foldSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	fold, err := history.FoldVoucher(ctx, j.Log, j.voucherID, newTicketFold(), history.Observer{})
	if err == nil && fold.Break != nil {
		err = fold.Break
	}
	if err != nil {
		return nil, fmt.Errorf("read the tickets from the log: %w", err)
	}
	fold.State.digest = domain.DigestOf(fold.State.tickets())
	return fold.State, nil
}

func (j *job) hold(ctx context.Context, voucher *domain.Voucher) error {
	result, err := j.randomness(ctx, voucher)
	if err != nil {
		return err
	}
	answer, err := j.Sales.Execute(j.voucherID, domain.Command{Action: domain.HoldDraw, Actor: domain.BySystem, Draw: result})
	if answer.Outcome == domain.Done {
		j.logger.Info().Str("randomness", result.Randomness).Msg("held a draw")
	}
	return err
}

// randomness uses the source that the voucher's terms name. It never falls back to another, however long that one
// is down.
func (j *job) randomness(ctx context.Context, voucher *domain.Voucher) (result *domain.Draw, err error) {
	round := voucher.RoundOfDraw()
	if round == 0 {
		var random [32]byte
		_, _ = rand.Read(random[:]) // It never fails.
		return &domain.Draw{Randomness: hex.EncodeToString(random[:])}, nil
	}
	if j.Relay == nil {
		return nil, errors.New("the draw was set up with a beacon, and this instance has no --beacon-url")
	}
	pause.For(ctx, time.Until(voucher.Beacon.DueAt(round).UTC()))
	for try := 1; ; try++ {
		result, err = j.Relay.Fetch(ctx, voucher.Beacon, round)
		if err == nil || try == fetchTries || !pause.For(ctx, fetchEvery) {
			return result, err
		}
	}
}

func (j *job) writePlaces(ctx context.Context, held *domain.Draw) error {
	if lacking, err := j.Gate.LackingPlaces(ctx, []string{j.voucherID}); err != nil || len(lacking) == 0 {
		return err
	}
	read := j.closed
	if read == nil {
		var err error
		if read, err = j.readTickets(ctx); err != nil {
			return err
		}
	}
	if read.digest != held.Digest { // A repair could not restore every ticket. A reload ranks those that are left.
		return j.Gate.Invalidate(ctx, j.voucherID)
	}
	return j.Gate.WritePlaces(ctx, j.voucherID, held.Randomness, read.rankedBuyers(held.Randomness))
}
