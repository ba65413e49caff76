package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// The values of Options.Broker.
const (
	BrokerJetStream = "jetstream"
	BrokerRedis     = "redis"
)

// Options says which stack Up starts.
type Options struct {
	// Dir is the data folder. It is made when missing.
	Dir string
	// Broker holds the log: BrokerJetStream, which is the default, or BrokerRedis.
	Broker string
	Logger zerolog.Logger
}

// Stack is the three stores, running on one data folder.
type Stack struct {
	// NATSURL or LogRedisURL is set, depending on the broker.
	NATSURL     string
	LogRedisURL string
	RedisURL    string
	// RedisKind tells a reader which program the gate is.
	RedisKind string
	// PostgresURL includes the password.
	PostgresURL string
	// PostgresNote is empty unless a reader should know something about Postgres's data.
	PostgresNote string
	// PSQL is the path of psql, or empty when there is none.
	PSQL string

	folder *folder
	logger zerolog.Logger

	stops []func() error // in order of starting
	close func() error
}

// Up locks the data folder and starts the log, the gate and Postgres on it.
// ctx bounds only the start: the servers run until Close, and one that ends earlier is started again.
func Up(ctx context.Context, options Options) (*Stack, error) {
	broker := cmp.Or(options.Broker, BrokerJetStream)
	if broker != BrokerJetStream && broker != BrokerRedis {
		return nil, fmt.Errorf("unknown broker %q; use %s or %s", broker, BrokerJetStream, BrokerRedis)
	}
	folder, err := openFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{folder: folder, logger: options.Logger, stops: []func() error{folder.close}}
	s.close = sync.OnceValue(s.stopAll)
	if err := s.start(ctx, broker); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops the servers, the log last, and unlocks the folder. It may be called again.
func (s *Stack) Close() error { return s.close() }

func (s *Stack) start(ctx context.Context, broker string) error {
	if err := s.folder.checkBroker(broker); err != nil {
		return err
	}
	startLog := s.startNATS
	if broker == BrokerRedis {
		startLog = s.startLogRedis
	}
	for _, start := range []func(context.Context) error{startLog, s.startGate, s.startPostgres} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) startNATS(ctx context.Context) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		config, err := s.folder.config(natsDirName)
		if err != nil {
			return err
		}
		server, err := StartNATS(ctx, config, s.logger)
		// Stacks that start together may all have found the default port free.
		if err != nil && attempt < attempts && CheckPortFree(config.Port) != nil {
			continue
		}
		if err != nil {
			return err
		}
		s.NATSURL = server.URL()
		s.stops = append(s.stops, func() error { server.Stop(); return nil })
		return nil
	}
}

func (s *Stack) startLogRedis(ctx context.Context) error {
	if _, err := findRedis(); err != nil {
		return fmt.Errorf("--broker redis needs a Redis that writes the log to disk: %w", err)
	}
	server, err := s.startChild(ctx, logRedisDirName, s.folder.join(logRedisDirName), StartLogRedis)
	if err != nil {
		return err
	}
	s.LogRedisURL = server.URL()
	return nil
}

func (s *Stack) startGate(ctx context.Context) error {
	program, err := findRedis()
	if err != nil {
		return s.startMiniredis()
	}
	server, err := s.startChild(ctx, redisDirName, s.folder.join(redisDirName), StartRedis)
	if err != nil {
		return err
	}
	s.RedisURL, s.RedisKind = server.URL(), "private "+filepath.Base(program)
	return nil
}

func (s *Stack) startMiniredis() error {
	config, err := s.folder.config(redisDirName)
	if err != nil {
		return err
	}
	server, err := StartMiniredis(config.Port)
	if err != nil {
		return fmt.Errorf("start miniredis: %w", err)
	}
	s.stops = append(s.stops, func() error { server.Close(); return nil })
	s.RedisURL, s.RedisKind = "redis://"+server.Addr(), "in-process miniredis, as redis-server is not installed"
	return nil
}

// startChild runs a server in dir, on the port that the data folder keeps under name.
func (s *Stack) startChild(ctx context.Context, name, dir string, start func(context.Context, Config) (*Server, error)) (*Server, error) {
	// This comes first, because a leftover server still holds its port.
	if err := killLeftover(dir); err != nil {
		return nil, err
	}
	config, err := s.folder.config(name)
	if err != nil {
		return nil, err
	}
	config.Dir = dir
	server, err := start(ctx, config)
	if err != nil {
		return nil, err
	}
	s.logger.Debug().Str("server", name).Str("addr", server.Addr()).Int("pid", server.PID()).Msg("started")
	s.supervise(server)
	return server, nil
}

// supervise keeps a child process running until Close. A server inside this process cannot die alone.
func (s *Stack) supervise(server *Server) {
	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() { server.keepRunning(ctx, s.logger) })
	s.stops = append(s.stops, func() error {
		// The supervisor ends first, or it would undo the stop.
		cancel()
		supervisor.Wait()
		return server.Stop()
	})
}

func (s *Stack) stopAll() error {
	var errs []error
	for _, stop := range slices.Backward(s.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}
