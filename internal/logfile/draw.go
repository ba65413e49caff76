package logfile

import (
	"errors"
	"fmt"

	"voucherd/domain"
	"voucherd/internal/beacon"
)

// Draws counts the draws that an audit has recomputed from their tickets and their randomness.
type Draws struct {
	Recomputed int64
	// Local are those among them that had the server's own randomness, which nothing proves to be fair.
	Local int64
	// OtherChains counts them by the hash of each chain but quicknet. The key of such a chain is known from the log alone.
	OtherChains map[string]int64
}

// countDraw takes a sale that an audit has folded to its end.
func (s *Summary) countDraw(sale *domain.Sale) {
	if sale.Draw.ClosedAt == 0 {
		return
	}
	if tickets := sale.ClosingOfDraw(); tickets.Digest != sale.Draw.Digest { // Only a DrawRestated gets here: the audit refuses a DrawClosed with a wrong digest.
		s.Warnings.addf("the draw of voucher %s cannot be recomputed: a repair has restated it with a digest of %d tickets, which the log's %d do not give",
			sale.ID, sale.Draw.Tickets, tickets.Tickets)
		return
	}
	if sale.Draw.Randomness == "" {
		return
	}
	s.Draws.Recomputed++
	switch sale.Beacon {
	case beacon.Quicknet:
	case domain.Beacon{}:
		s.Draws.Local++
	default:
		if s.Draws.OtherChains == nil {
			s.Draws.OtherChains = map[string]int64{}
		}
		s.Draws.OtherChains[sale.Beacon.Chain]++
	}
}

// auditRandomness checks what the rules take on trust: that a draw has the randomness of the source that was named for it.
func auditRandomness(voucher *domain.Voucher, e *domain.Event) error {
	var err error
	switch {
	case e.Type == domain.VoucherChanged && voucher.DrawAt != 0 && e.Terms.DrawAt != 0 && e.Terms.Beacon != voucher.Beacon:
		err = errors.New("it changes the source of the draw's randomness")
	case e.Type == domain.DrawHeld:
		err = checkRandomness(voucher.Beacon, voucher.Draw.ClosedAt, e.Draw)
	case e.Type == domain.DrawRestated && e.Draw.Randomness != "":
		err = checkRandomness(voucher.Beacon, e.Draw.ClosedAt, e.Draw)
	}
	if err != nil {
		return domain.Errorf(domain.ErrBroken, "%s of voucher %s with version %d does not follow: %v", e.Type, e.VoucherID, e.Version, err)
	}
	return nil
}

func checkRandomness(chain domain.Beacon, closedAt domain.Time, held *domain.Draw) error {
	if chain == (domain.Beacon{}) {
		if held.Round != 0 || held.Signature != "" {
			return errors.New("it has a round or a signature, and the draw has no beacon")
		}
		return nil
	}
	if due := chain.RoundFor(closedAt); held.Round != due {
		return fmt.Errorf("it has round %d, and round %d was due", held.Round, due)
	}
	randomness, err := beacon.Verify(chain, held.Round, held.Signature)
	if err == nil && randomness != held.Randomness {
		return errors.New("its randomness is not that of its signature")
	}
	return err
}
