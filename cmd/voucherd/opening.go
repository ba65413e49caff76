package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/pairing"
	"voucherd/internal/pause"
)

const attemptTimeout = 5 * time.Second

// opening says how a command treats stores that are not ready.
type opening struct {
	// createLog makes the log if there is none.
	createLog bool
	// restoresLog says that the command is there to put a lost log back.
	restoresLog bool
	// formerName is a deployment's name that the command replaces.
	formerName string
	// patience is how long to keep trying.
	patience time.Duration
	logger   zerolog.Logger
	// quiet drops the log's warnings. It is set when the log will be opened a second time, which warns.
	quiet bool
}

func (how opening) warn(message string) {
	if !how.quiet {
		how.logger.Warn().Msg(message)
	}
}

// await retries until a store answers. It gives up at once if the store is unsuitable or has no log.
func (how opening) await(ctx context.Context, store, flag, address string, try func(context.Context) error) error {
	isFinal := func(err error) bool {
		return errors.Is(err, eventstore.ErrUnsuitable) || errors.Is(err, eventstore.ErrMissing)
	}
	return how.retry(ctx, isFinal, func() error {
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		switch err := try(bounded); {
		case err == nil:
			return nil
		case errors.Is(err, eventstore.ErrUnsuitable):
			return fmt.Errorf("%s: %w", flag, err)
		default:
			return unreachable(store, flag, address, err)
		}
	})
}

// retryUnlessRefused repeats a step of the start while it fails, unless the stores do not belong together.
func (how opening) retryUnlessRefused(ctx context.Context, try func() error) error {
	return how.retry(ctx, pairing.IsRefusal, try)
}

// retry repeats try until it succeeds, its error is final or the patience is over. It logs only the first failure.
func (how opening) retry(ctx context.Context, isFinal func(error) bool, try func() error) error {
	giveUp := time.Now().Add(how.patience)
	for announced := false; ; announced = true {
		err := try()
		if err == nil || isFinal(err) || !time.Now().Before(giveUp) {
			return err
		}
		if !announced && ctx.Err() == nil {
			how.logger.Warn().Msgf("%v; waiting up to %s", err, how.patience)
		}
		if !pause.For(ctx, min(250*time.Millisecond, time.Until(giveUp))) {
			return ctx.Err()
		}
	}
}

func unreachable(store, flag, address string, cause error) error {
	return fmt.Errorf("cannot use %s at %s (set %s): %w", store, hideUserInfo(address), flag, cause)
}
