package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/metrics"
	"voucherd/internal/pairing"
	"voucherd/internal/reconciler"
	"voucherd/internal/redisconn"
	"voucherd/internal/reload"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// stores are the open connections of one command.
type stores struct {
	log      pairing.Log
	gate     *redisscripts.Gate
	postgres *projector.Store
	locks    reload.Locker
	guard    *pairing.Guard
	// disconnectPostgres retires the open connections of postgres.
	disconnectPostgres func()
	// closers are in the order of opening.
	closers []io.Closer
}

func (s *stores) close() {
	for _, closer := range slices.Backward(s.closers) {
		_ = closer.Close() // Everything that matters has been acknowledged by now.
	}
}

// open waits for the log and the gate, and refuses stores that do not belong together. It does not
// wait for Postgres, which is checked when it answers.
func (f *storeFlags) open(ctx context.Context, how opening) (_ *stores, err error) {
	if err := f.checkNames(how); err != nil {
		return nil, err
	}
	s := &stores{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.postgres, err = projector.Open(f.Postgres); err != nil {
		return nil, fmt.Errorf("--postgres: %w", err)
	}
	s.closers = append(s.closers, s.postgres)
	client, err := redisconn.Open(f.Redis)
	if err != nil {
		return nil, fmt.Errorf("--redis: %w", err)
	}
	s.gate, s.closers = redisscripts.NewGate(client), append(s.closers, client)
	if err := s.openLocks(f, client, how.logger); err != nil {
		return nil, err
	}
	// Check now, before a log can be created on the gate's server, and again below in case a server was not up yet.
	if err := f.checkSeparateServers(ctx, client, zerolog.Nop()); err != nil {
		return nil, err
	}

	group, waiting := errgroup.WithContext(ctx)
	group.Go(func() error {
		return how.await(waiting, "the gate (Redis)", "--redis", f.Redis, func(ctx context.Context) error { return client.Ping(ctx).Err() })
	})
	var found foundLog
	group.Go(func() (err error) {
		found, err = f.findLog(waiting, how)
		return err
	})
	err = group.Wait()
	if err == nil {
		err = f.checkSeparateServers(ctx, client, how.logger)
	}
	if err != nil {
		found.close()
		return s, err
	}
	return s, s.pair(ctx, f, found, how)
}

// openLog waits for the log's server.
func (f *storeFlags) openLog(ctx context.Context, how opening) (log pairing.Log, err error) {
	store, flag, address := "the log (NATS)", "--nats", f.NATS
	if f.Broker == brokerRedis {
		store, flag, address = "the log (Redis Streams)", "--log-redis", f.LogRedis
	}
	err = how.await(ctx, store, flag, address, func(ctx context.Context) (err error) {
		log, err = f.connectLog(ctx, how.createLog, how.warn)
		return err
	})
	return log, err
}

// connectLog tries once. warn may be nil.
func (f *storeFlags) connectLog(ctx context.Context, create bool, warn func(message string)) (_ pairing.Log, err error) {
	var log eventstore.Log
	if f.Broker == brokerRedis {
		log, err = redisstream.Open(ctx, redisstream.Options{URL: f.LogRedis, Create: create, PassUnreadable: true, Warn: warn})
	} else {
		log, err = jetstream.Open(ctx, f.natsOptions(create))
	}
	if err != nil {
		return nil, err
	}
	return log.(pairing.Log), nil // Each adapter asserts that it implements this.
}

func (f *storeFlags) natsOptions(create bool) jetstream.Options {
	return jetstream.Options{
		URL: f.NATS, Replicas: f.NATSReplicas, Create: create, PassUnreadable: true,
		CredentialsFile: f.NATSCreds, CAFile: f.NATSCA, CertFile: f.NATSCert, KeyFile: f.NATSKey,
	}
}

func (f *storeFlags) pingPostgres(ctx context.Context, store *projector.Store) error {
	return opening{}.await(ctx, "the read model (Postgres)", "--postgres", f.Postgres, store.Ping)
}

// checkSeparateServers refuses one Redis as both gate and log, since the gate's may be flushed at will.
func (f *storeFlags) checkSeparateServers(ctx context.Context, gate redisconn.Client, logger zerolog.Logger) error {
	if f.Broker != brokerRedis {
		return nil
	}
	log, err := redisconn.Open(f.LogRedis)
	if err != nil {
		return fmt.Errorf("--log-redis: %w", err)
	}
	defer log.Close()
	same, err := redisconn.CompareServers(ctx, gate, log)
	if err != nil {
		logger.Warn().Err(err).Msg("cannot check that --log-redis and --redis name different servers; if they do not, flushing the gate erases the log")
	}
	if same {
		return errors.New("--log-redis and --redis name the same server, so flushing the gate would erase the log; give the log a server of its own")
	}
	return nil
}

func (s *stores) loader(logger zerolog.Logger, set *metrics.Set) *reload.Loader {
	return reload.New(reload.Config{Gate: s.gate, Log: s.log, Halts: s.log, ReadModel: s.postgres, Locks: s.locks, Logger: logger, Metrics: set})
}

func (s *stores) reconciler(loader *reload.Loader) *reconciler.Reconciler {
	return &reconciler.Reconciler{Gate: s.gate, Log: s.log, Postgres: s.postgres, Loader: loader, Locks: s.locks}
}

// openAll is for a command that needs all three stores at once.
func (f *toolFlags) openAll(ctx context.Context, how opening) (*stores, *reload.Loader, error) {
	if err := f.complete(); err != nil {
		return nil, nil, err
	}
	s, err := f.open(ctx, how)
	if err != nil {
		return nil, nil, err
	}
	if err := f.pingPostgres(ctx, s.postgres); err != nil {
		s.close()
		return nil, nil, err
	}
	return s, s.loader(how.logger, metrics.New()), nil
}

// openLogAlone is for the commands that need neither the gate nor Postgres. It checks the log against
// those of the two that were given and answer.
func (f *toolFlags) openLogAlone(ctx context.Context, how opening) (pairing.Log, error) {
	// A server at a default address may be anybody's.
	gateGiven, postgresGiven := f.Redis != "" || f.Data != "", f.Postgres != "" || f.Data != ""
	if err := cmp.Or(f.complete(), f.checkNames(how)); err != nil {
		return nil, err
	}
	found, err := f.findLog(ctx, how)
	if err != nil {
		return nil, err
	}
	config, closeOptional := f.connectOptionalStores(ctx, gateGiven, postgresGiven)
	defer closeOptional()
	if how.restoresLog {
		return f.openImportTarget(ctx, found, config, how)
	}
	if found.log == nil {
		return nil, found.missing
	}
	if err := pairing.CheckNames(ctx, config, found.log); err != nil {
		found.close()
		return nil, err
	}
	return found.log, nil
}
