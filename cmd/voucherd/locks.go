package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"voucherd/internal/lock"
	"voucherd/internal/redisconn"
)

func (s *stores) openLocks(f *storeFlags, gate redisconn.Client, logger zerolog.Logger) error {
	var servers []redisconn.Client
	for _, address := range f.LockRedis {
		client, err := redisconn.Open(address)
		if err != nil {
			return fmt.Errorf("--lock-redis: %w", err)
		}
		servers, s.closers = append(servers, client), append(s.closers, client)
	}
	if len(servers) == 0 {
		servers = append(servers, gate)
	}
	locker := lock.New(servers, lock.Options{All: f.LockQuorum == "all"})
	s.closers = append(s.closers, locker)
	s.locks = optionalLocks{locker, logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}), len(f.LockRedis) > 0}
	return nil
}

// optionalLocks goes on without a lock whose own servers are down, since a lock only saves work.
type optionalLocks struct {
	locker     *lock.Locker
	logger     zerolog.Logger
	ownServers bool
}

func (o optionalLocks) Do(ctx context.Context, name string, work func(context.Context) error) error {
	if err := o.locker.Do(ctx, name, work); !o.isDown(err) {
		return err
	}
	return work(ctx)
}

func (o optionalLocks) Try(ctx context.Context, name string, work func(context.Context) error) (bool, error) {
	if ran, err := o.locker.Try(ctx, name, work); !o.isDown(err) {
		return ran, err
	}
	return true, work(ctx)
}

func (o optionalLocks) isDown(err error) bool {
	down := o.ownServers && errors.Is(err, lock.ErrUnreachable)
	if down {
		o.logger.Warn().Err(err).Msg("too few of --lock-redis answer; instances may repeat each other's work")
	}
	return down
}
