package main

import (
	"cmp"
	"context"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"voucherd/api"
	"voucherd/internal/feed"
	"voucherd/internal/history"
	"voucherd/internal/ordering"
	"voucherd/projector"
)

// drainTimeout is longer than any command takes. Only a slow download is cut.
const drainTimeout = 8 * time.Second

func (c *serveCommand) apiConfig(stopping <-chan struct{}, s *stores, service *ordering.Service, monitor api.Monitor, logger zerolog.Logger) api.Config {
	config := api.Config{
		Sales: service, Reports: s.postgres, History: history.Scanner{Log: s.log}, Monitor: monitor, Metrics: service.Metrics,
		Codes: projector.CodeIndex{Store: s.postgres, Log: s.log, Halts: s.log}, SalesReports: s.postgres, Feed: feed.New(s.log, stopping),
		Tickets: s.postgres, Beacon: c.draws.chain,
		Logger: logger, Auth: c.auth(), Timezone: c.Timezone.zone, ProbesOnly: !slices.Contains(c.Roles, roleAPI),
	}
	for _, origin := range c.CORSOrigin {
		config.CORSOrigins = append(config.CORSOrigins, string(origin))
	}
	for _, given := range c.StaffRevoked {
		config.StaffRevoked = append(config.StaffRevoked, given) // "Chen, Mei" may be one name, or two.
		for name := range strings.SplitSeq(given, ",") {
			config.StaffRevoked = append(config.StaffRevoked, name, strings.TrimSpace(name))
		}
	}
	return config
}

func (c *serveCommand) listen(logger zerolog.Logger) (*cappedListener, error) {
	address := cmp.Or(c.Listen, defaultListen)
	if _, err := net.LookupPort("tcp", address); err == nil { // A port alone.
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil && c.Listen == "" && !slices.Contains(c.Roles, roleAPI) {
		// A worker beside an API instance should not fail over a port that nobody asked for.
		logger.Warn().Err(err).Msg("serving health and metrics on another port; choose one with --listen")
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve on %s (set --listen): %w", address, err)
	}
	return newCappedListener(listener, connectionLimit(int(c.MaxConnections), logger), logger), nil
}

func serveHTTP(ctx context.Context, listener *cappedListener, handler http.Handler, logger zerolog.Logger) error {
	server := &http.Server{
		Handler:           listener.closeWhenFull(handler),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      20 * time.Second,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          stdlog.New(logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Second}), "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	logger.Info().Msg("stopping: answering the requests in flight")
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(draining); err != nil {
		logger.Warn().Msgf("closing the connections that are still busy after %s", drainTimeout)
		return server.Close()
	}
	return nil
}
