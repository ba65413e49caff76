package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/pairing"
	"voucherd/internal/redisconn"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// optionalTimeout is how long a command waits for a gate that it can do without.
const optionalTimeout = 2 * time.Second

func (f *storeFlags) checkNames(how opening) error {
	for flag, name := range map[string]string{"--deployment": f.Deployment, "--rename-from": how.formerName} {
		if err := domain.CheckVoucherID(flag, name); name != "" && err != nil {
			return err
		}
	}
	return nil
}

// natsUser finds the user's name before a password. A lone token is a secret, and does not match.
var natsUser = regexp.MustCompile(`^(?:[a-z]+://)?([^:/@,]+):[^/@,]*@`)

// logAddress goes into the stamps, so it has no secret. On NATS the user tells accounts apart.
func (f *storeFlags) logAddress() string {
	if f.Broker == brokerRedis {
		return hideUserInfo(f.LogRedis)
	}
	user := f.NATSCreds
	if match := natsUser.FindStringSubmatch(f.NATS); match != nil {
		user = match[1]
	}
	return strings.TrimSpace(hideUserInfo(f.NATS) + " " + user)
}

// foundLog is an open log, or else the error which says that there is none.
type foundLog struct {
	log     pairing.Log
	missing error
}

func (found foundLog) close() {
	if found.log != nil {
		_ = found.log.Close() // Nothing has been written through it.
	}
}

// findLog waits for the log's server, and neither makes nor changes a log.
func (f *storeFlags) findLog(ctx context.Context, how opening) (foundLog, error) {
	how.quiet = how.createLog || how.restoresLog
	how.createLog = false
	log, err := f.openLog(ctx, how)
	if errors.Is(err, eventstore.ErrMissing) {
		return foundLog{missing: err}, nil
	}
	return foundLog{log: log}, err
}

// makeLog checks that the stores belong together, and only then opens the log with the right to create
// or change it. It closes found.
func (f *storeFlags) makeLog(ctx context.Context, found foundLog, config pairing.Config, how opening) (pairing.Log, error) {
	err := how.retryUnlessRefused(ctx, func() error {
		_, err := pairing.Check(ctx, config, found.log)
		return err
	})
	found.close()
	if found.log == nil && pairing.IsLoss(err) {
		// An instance that is starting too may have made the log and stamped the gate since our look.
		if again, _ := f.findLog(ctx, how); again.log != nil {
			return f.makeLog(ctx, again, config, how)
		}
	}
	if err != nil {
		return nil, err
	}
	return f.openLog(ctx, how)
}

// pair puts the log and Postgres behind a guard, which refuses stores that do not belong together. The
// caller must not close found afterwards.
func (s *stores) pair(ctx context.Context, f *storeFlags, found foundLog, how opening) (err error) {
	// The guard needs connections of its own, since those of s.postgres wait for its verdict.
	unguarded, err := projector.Open(f.Postgres)
	if err != nil {
		found.close()
		return fmt.Errorf("--postgres: %w", err)
	}
	s.closers = append(s.closers, unguarded)
	config := pairing.Config{
		Name: f.Deployment, FormerName: how.formerName, Address: f.logAddress(),
		Gate: s.gate.Pairing(), Postgres: unguarded.Pairing(), Logger: how.logger,
	}
	if how.restoresLog {
		config.Purpose = pairing.Recover
		// Postgres is a witness of what the log has lost, so it has to answer before the log is restored.
		if err := f.pingPostgres(ctx, unguarded); err != nil {
			found.close()
			return err
		}
	}
	log, err := f.logFor(ctx, found, config, how)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, log)
	err = how.retryUnlessRefused(ctx, func() (err error) {
		s.guard, err = pairing.Start(ctx, config, log)
		return err
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.guard)
	s.log = s.guard.Log()
	s.disconnectPostgres = s.postgres.Restrict(s.guard.AdmitPostgres)
	return nil
}

func (f *storeFlags) logFor(ctx context.Context, found foundLog, config pairing.Config, how opening) (pairing.Log, error) {
	switch {
	case how.createLog:
		return f.makeLog(ctx, found, config, how)
	case found.log != nil:
		return found.log, nil
	}
	if _, err := pairing.Check(ctx, config, nil); pairing.IsRefusal(err) {
		return nil, err
	}
	return nil, found.missing
}

func (f *storeFlags) openImportTarget(ctx context.Context, found foundLog, config pairing.Config, how opening) (pairing.Log, error) {
	config.Purpose = pairing.Import
	log, err := f.makeLog(ctx, found, config, how)
	if err != nil {
		return nil, err
	}
	return pairing.ForImport(log, f.Deployment), nil
}

// connectOptionalStores connects to the gate and Postgres for a command that goes on without them.
func (f *storeFlags) connectOptionalStores(ctx context.Context, withGate, withPostgres bool) (config pairing.Config, closeAll func()) {
	config.Name, config.Address = f.Deployment, f.logAddress()
	opened := &stores{}
	keep := func(connection io.Closer) { opened.closers = append(opened.closers, connection) }
	if withGate {
		if client, err := redisconn.Open(f.Redis); err == nil {
			keep(client)
			bounded, cancel := context.WithTimeout(ctx, optionalTimeout)
			defer cancel()
			gate := redisscripts.NewGate(client).Pairing()
			if _, err := gate.Stamp(bounded); err == nil {
				config.Gate = gate
			}
		}
	}
	if withPostgres {
		if store, err := projector.Open(f.Postgres); err == nil {
			keep(store)
			config.Postgres = store.Pairing()
		}
	}
	return config, opened.close
}
