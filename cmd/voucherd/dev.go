package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/devstack"
	"voucherd/internal/history"
	"voucherd/internal/ordering"
	"voucherd/internal/pairing"
)

const demoVoucher = "demo"

type devCommand struct {
	Data string `placeholder:"DIR" default:"voucherd-data" help:"Where everything is kept. Default voucherd-data."`
	serviceFlags
	storeFlags
}

func (*devCommand) Help() string {
	return `It starts private servers for the log, the gate and Postgres, makes keys and a demo voucher, and prints what to try. A private server that ends is started again. A store's flag puts a server of yours in the place of the private one.

Example:

	voucherd dev --data ./sale --listen 127.0.0.1:8080`
}

func (c *devCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	c.Broker = strings.ToLower(strings.TrimSpace(c.Broker))
	stack, err := devstack.Up(ctx, devstack.Options{Dir: c.Data, Broker: c.Broker, Logger: logger})
	if err != nil {
		return err
	}
	return errors.Join(c.runOn(ctx, stack, logger), stack.Close())
}

func (c *devCommand) runOn(ctx context.Context, stack *devstack.Stack, logger zerolog.Logger) error {
	keys, err := loadDevKeys(c.Data)
	if err != nil {
		return err
	}
	c.AdminKey = cmp.Or(c.AdminKey, keys.AdminKey)
	c.ServiceKey = cmp.Or(c.ServiceKey, keys.ServiceKey)
	c.JWTSecret = cmp.Or(c.JWTSecret, keys.JWTSecret)
	c.StaffSecret = cmp.Or(c.StaffSecret, keys.StaffSecret)
	c.fillFrom(storeFlags{Redis: stack.RedisURL, Postgres: stack.PostgresURL, NATS: stack.NATSURL, LogRedis: stack.LogRedisURL, Broker: brokerJetStream})
	addresses := filepath.Join(c.Data, addressesFile)
	if err := writeJSON(addresses, c.storeFlags); err != nil {
		return err
	}
	defer os.Remove(addresses)

	instance := serveCommand{Roles: []string{roleAPI, roleProjector, roleReconciler, roleWebhooks}, serviceFlags: c.serviceFlags, storeFlags: c.storeFlags}
	// The private servers run only while dev does. If it refused to start on a lost log, no command could restore that log.
	instance.remakesLog = c.hasOwnLog(stack) && c.Redis == stack.RedisURL && c.Postgres == stack.PostgresURL
	err = instance.serve(ctx, logger, func(service *ordering.Service, address net.Addr) error {
		// A log of the user's own gets no demo.
		if c.hasOwnLog(stack) {
			if err := createDemo(ctx, service); err != nil {
				return fmt.Errorf("create the demo voucher: %w", err)
			}
		}
		return c.printBanner(os.Stdout, stack, address)
	})
	if ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return nil
	}
	if pairing.IsRefusal(err) {
		return fmt.Errorf("%w The private servers keep their data in %s; for other stores, give --data another folder", err, c.Data)
	}
	return err
}

func (c *devCommand) hasOwnLog(stack *devstack.Stack) bool {
	return c.NATS == stack.NATSURL && c.LogRedis == stack.LogRedisURL
}

func createDemo(ctx context.Context, service *ordering.Service) error {
	for _, err := range history.Events(ctx, service.Log) {
		return err // Only a log without events gets one.
	}
	_, err := service.Execute(demoVoucher, domain.Command{Action: domain.Create, Actor: domain.BySystem, Terms: &domain.Terms{
		Kind: domain.Flash, ShopID: "1", Title: "100 for 80", Subtitle: "A demo voucher",
		PayValue: 8000, ActualValue: 10000, Currency: "CNY", Stock: 100, PerUserLimit: 1,
	}})
	if errors.Is(err, domain.ErrHalted) { // The log is empty, but Postgres has rows from an earlier one.
		return nil
	}
	return err
}
