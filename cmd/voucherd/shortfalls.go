package main

import (
	"context"

	"github.com/rs/zerolog"

	"voucherd/eventstore/jetstream"
)

// warnOfShortfalls names the settings of NATS that will fail a sale. None of them stops the start.
func (f *storeFlags) warnOfShortfalls(ctx context.Context, logger zerolog.Logger) {
	if f.Broker == brokerRedis {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	shortfalls, err := jetstream.Rehearse(ctx, f.natsOptions(false))
	for _, shortfall := range shortfalls {
		logger.Warn().Msg(shortfall.Detail + ". " + shortfall.Fix)
	}
	if err != nil {
		logger.Warn().Err(err).Msg("could not try the rights and limits of NATS; run `voucherd doctor`")
	}
}
