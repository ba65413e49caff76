package devstack

import (
	"context"
	"fmt"
	"path/filepath"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// EmbeddedNATS is the real NATS server, running inside this process.
type EmbeddedNATS struct {
	server *natsserver.Server
	addr   string
}

// StartNATS runs NATS in this process from deploy/nats.conf, and returns once it
// has recovered its streams and listens. Its warnings and errors go to logger.
func StartNATS(ctx context.Context, config Config, logger zerolog.Logger) (*EmbeddedNATS, error) {
	server, err := newNATSServer(config)
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	fatal := make(chan error, 1)
	server.SetLogger(natsLogger{logger: logger, fatal: fatal}, false, false)
	server.Start()

	embedded := &EmbeddedNATS{server: server, addr: loopbackAddr(config.Port)}
	if err := embedded.awaitReady(ctx, fatal); err != nil {
		embedded.Stop()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return embedded, nil
}

// URL is what a client of this server connects to.
func (n *EmbeddedNATS) URL() string { return "nats://" + n.addr }

// Stop shuts the server down and waits for that. It may be called again.
func (n *EmbeddedNATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

func (n *EmbeddedNATS) awaitReady(ctx context.Context, fatal <-chan error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !n.server.ReadyForConnections(pollInterval) {
		select {
		case err := <-fatal:
			return err
		case <-ctx.Done():
			return ctx.Err()
		default:
		}
	}
	return nil
}

func newNATSServer(config Config) (*natsserver.Server, error) {
	if err := config.writeFile(natsConfigFile); err != nil {
		return nil, err
	}
	options, err := natsserver.ProcessConfigFile(filepath.Join(config.Dir, natsConfigFile))
	if err != nil {
		return nil, err
	}
	options.Host, options.Port, options.StoreDir = loopback, config.Port, config.Dir
	options.NoSigs = true // or Ctrl-C would take the log away from requests in flight
	return natsserver.NewServer(options)
}

// natsLogger logs the server's notices at debug level, and hands a fatal error
// to the starter where the server's own logger would exit the process.
type natsLogger struct {
	logger zerolog.Logger
	fatal  chan<- error
}

func (l natsLogger) Tracef(format string, v ...any)  { l.log(zerolog.TraceLevel, format, v) }
func (l natsLogger) Debugf(format string, v ...any)  { l.log(zerolog.TraceLevel, format, v) }
func (l natsLogger) Noticef(format string, v ...any) { l.log(zerolog.DebugLevel, format, v) }
func (l natsLogger) Warnf(format string, v ...any)   { l.log(zerolog.WarnLevel, format, v) }
func (l natsLogger) Errorf(format string, v ...any)  { l.log(zerolog.ErrorLevel, format, v) }

func (l natsLogger) Fatalf(format string, v ...any) {
	l.log(zerolog.ErrorLevel, format, v)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}

func (l natsLogger) log(level zerolog.Level, format string, v []any) {
	l.logger.WithLevel(level).Str("server", "nats").Msgf(format, v...)
}
