package ordering

import (
	"context"
	"errors"

	"voucherd/domain"
)

// Doubt has a voucher's log folded again after the projector has stalled on it. If the log is at
// fault and not only the rows, the voucher halts. Should this fail, the reconciler sees the stall.
func (l *Loader) Doubt(ctx context.Context, voucherID string, cause error) {
	if !errors.Is(cause, domain.ErrBroken) {
		return
	}
	err := l.config.Gate.Invalidate(ctx, voucherID)
	if err == nil {
		err = l.Reload(ctx, voucherID)
	}
	if err != nil {
		l.config.Logger.Warn().Err(err).Str("voucher", voucherID).Msg("could not check the log of a stalled voucher")
	}
}
