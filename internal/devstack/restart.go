package devstack

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/pause"
)

// The wait before a restart doubles each time, so that a server which cannot run does not flood the log.
const (
	firstRestartDelay   = time.Second
	longestRestartDelay = 10 * time.Second
)

// keepRunning starts the server again whenever it ends, on the same port and data, until ctx is done.
func (s *Server) keepRunning(ctx context.Context, logger zerolog.Logger) {
	delay := firstRestartDelay
	for {
		runningSince := time.Now()
		current := s.latestChild()
		select {
		case <-current.exited:
		case <-ctx.Done():
			return
		}
		if time.Since(runningSince) > longestRestartDelay {
			delay = firstRestartDelay
		}
		logger.Warn().Str("its_log", s.logPath()).Msgf("%s has ended (%s); starting it again in %s", s.name, current.cmd.ProcessState, delay)

		for pause.For(ctx, delay) {
			delay = min(2*delay, longestRestartDelay)
			err := s.Start(ctx)
			if err == nil {
				logger.Info().Str("addr", s.Addr()).Msgf("%s is running again", s.name)
				break
			}
			if ctx.Err() == nil {
				logger.Error().Err(err).Msgf("%s did not start; trying again in %s", s.name, delay)
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
}
