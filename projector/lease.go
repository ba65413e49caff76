package projector

import (
	"context"
	"errors"
	"time"

	"voucherd/internal/pause"
)

// leaseRenewal is a third of the lease, which is how long a dead projector holds up the others.
const leaseRenewal = time.Second

var errLeaseLost = errors.New("another projector has taken over")

// lease makes one projector the active one.
type lease struct {
	store  *Store
	holder string
}

func (l lease) take(ctx context.Context) (bool, error) {
	result, err := l.store.db.ExecContext(ctx, `
		INSERT INTO voucherd.projector_lease AS l (holder, until) VALUES ($1, clock_timestamp() + interval '3 seconds')
		ON CONFLICT (only_row) DO UPDATE SET holder = excluded.holder, until = excluded.until
		WHERE l.holder = excluded.holder OR l.until < clock_timestamp() OR l.until > excluded.until + interval '1 minute'`, l.holder)
	if err != nil {
		return false, err
	}
	taken, err := result.RowsAffected()
	return taken == 1, err
}

// whileHeld runs work if the lease can be had, and ends its context when the lease is lost.
func (l lease) whileHeld(ctx context.Context, work func(context.Context) error) error {
	if taken, err := l.take(ctx); !taken {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for pause.For(ctx, leaseRenewal) {
			if taken, err := l.take(ctx); err != nil {
				cancel(err)
			} else if !taken {
				cancel(errLeaseLost)
			}
		}
	}()
	err := work(ctx)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	cancel(nil)
	<-renewing
	return err
}

// release lets a standby take over at once.
func (l lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = l.store.db.ExecContext(ctx, `DELETE FROM voucherd.projector_lease WHERE holder = $1`, l.holder) // Else it runs out.
}
