package history

import (
	"context"
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Verified is a voucher's whole state, checked against the marks of witnesses.
type Verified struct {
	*Fold[*domain.Sale]
	// Log is the identity of the log that was read.
	Log string
	// Lacks holds the witnessed marks that the fold did not come to, and no repair passes over.
	Lacks []domain.Mark

	witnessed []domain.Mark
}

// Verification says what FoldVerified checks, and whom it tells.
type Verification struct {
	// Witnessed are marks that were read before the call.
	Witnessed []domain.Mark
	// OnApplied, if set, is called after each event. A second read starts from version 1 again.
	OnApplied func(*domain.Sale, *domain.Event)
	OnSkip    func(eventstore.Position, error)
}

// FoldVerified folds a voucher's history and looks for the witnessed marks, as [ReadVerified] does.
func FoldVerified(ctx context.Context, log eventstore.Log, voucherID string, check Verification) (verified *Verified, err error) {
	err = ReadVerified(ctx, log, func() (bool, error) {
		verified, err = foldOnce(ctx, log, voucherID, check)
		return err == nil && verified.Break == nil && verified.Fault() != "", err
	})
	return verified, err
}

func foldOnce(ctx context.Context, log eventstore.Log, voucherID string, check Verification) (*Verified, error) {
	sale := &domain.Sale{}
	v, observer, err := beginVerified(ctx, log, sale, check)
	if err != nil {
		return nil, err
	}
	v.Fold, err = FoldVoucher(ctx, log, voucherID, sale, observer)
	return v, err
}

// FoldInBatches folds into a partial sale. Before each batch, prepare must give the sale the records that the
// batch needs. It reads the log only once, so a fault may come from an outdated replica: confirm it with
// [FoldVerified].
func FoldInBatches(ctx context.Context, log eventstore.Log, voucherID string, sale *domain.Sale, check Verification,
	prepare func([]eventstore.Record) error,
) (*Verified, error) {
	v, observer, err := beginVerified(ctx, log, sale, check)
	if err != nil {
		return nil, err
	}
	v.Fold = &Fold[*domain.Sale]{State: sale, observer: &observer}
	err = ReadBatches(ctx, log, voucherID, eventstore.Position{}, func(batch []eventstore.Record) error {
		err := prepare(batch)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = v.add(&batch[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return v, v.finish()
}

// beginVerified returns a result that has no fold yet, and the observer that removes each mark from its Lacks when
// the fold finds it.
func beginVerified(ctx context.Context, log eventstore.Log, sale *domain.Sale, check Verification) (*Verified, Observer, error) {
	status, err := Status(ctx, log)
	if err != nil {
		return nil, Observer{}, err
	}
	v := &Verified{Log: status.Identity, witnessed: check.Witnessed}
	v.Lacks = slices.DeleteFunc(slices.Clone(check.Witnessed), func(mark domain.Mark) bool { return mark.Version == 0 })
	var applied int64
	onEvent := func(record *eventstore.Record) error {
		if sale.Version == applied {
			return nil // The fold has broken.
		}
		applied = sale.Version
		v.Lacks = slices.DeleteFunc(v.Lacks, func(mark domain.Mark) bool { return mark == sale.Mark || record.Event.PassesOver(mark.Version) })
		if check.OnApplied != nil {
			check.OnApplied(sale, &record.Event)
		}
		return nil
	}
	return v, Observer{OnEvent: onEvent, OnSkip: check.OnSkip}, nil
}

// ReadUnapplied visits the events, readable or not, that the log holds and the state lacks: those
// after a break, and those that an unfinished repair has passed over.
func (v *Verified) ReadUnapplied(ctx context.Context, log eventstore.Log, voucherID string, visit func(*eventstore.Record)) error {
	for record, err := range log.Read(ctx, voucherID, eventstore.Position{}) {
		if err != nil {
			return err
		}
		if version := Claim(&record); version > v.State.Version || version > v.RepairedAt && v.State.PassedOver(version) {
			visit(&record)
		}
	}
	return nil
}

// GapIsWitnessed says that the break skips a version which a witness has seen committed. Then the
// log has lost it. Otherwise the event after the gap may as well be forged.
func (v *Verified) GapIsWitnessed() bool {
	return v.Break != nil && v.Break.SkipsVersions() &&
		slices.ContainsFunc(v.witnessed, func(mark domain.Mark) bool { return mark.Version >= v.Break.Due })
}

// Fault says why the voucher must halt, or is empty.
func (v *Verified) Fault() string {
	b := v.Break
	switch {
	case b == nil && v.RepairIsUnfinished():
		return fmt.Sprintf("a recovery is unfinished: it ends at version %d, and the log at version %d", v.repairEnd.Version, v.State.Version)
	case b == nil && len(v.Lacks) == 0:
		return ""
	case b == nil:
		return fmt.Sprintf("the log has lost acknowledged events: it lacks version %d (command %s), and ends at version %d",
			v.Lacks[0].Version, v.Lacks[0].CommandID, v.State.Version)
	case b.Unreadable:
		return fmt.Sprintf("the event at log position %s needs a later voucherd, or else must be removed: %v", b.Position, b.Cause)
	case v.GapIsWitnessed():
		return fmt.Sprintf("the log has lost %s and must be restored", b.skipped())
	case b.SkipsVersions():
		return fmt.Sprintf("either the log has lost %s and must be restored, or the event at log position %s is forged and must be removed",
			b.skipped(), b.Position)
	default:
		return fmt.Sprintf("the event at log position %s must be removed: %v", b.Position, b.Cause)
	}
}

func (b *Break) skipped() string {
	if b.Version-1 == b.Due {
		return fmt.Sprintf("version %d", b.Due)
	}
	return fmt.Sprintf("versions %d to %d", b.Due, b.Version-1)
}
