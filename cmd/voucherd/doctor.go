package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"voucherd/internal/doctor"
	"voucherd/internal/pairing"
)

type doctorCommand struct {
	NATSMonitor []string `placeholder:"URL" name:"nats-monitor" help:"A NATS server's monitoring URL, such as http://log:8222, which shows whether it syncs; repeat it for each server."`
	JSON        bool     `name:"json" help:"Print JSON in place of the list."`
	toolFlags
	callerFlags
	beaconFlags
}

func (*doctorCommand) Help() string {
	return `It changes no data. Each finding comes with its fix, and what cannot be seen from here is marked unknown. It exits with 1 if a check fails.

Example:

	voucherd doctor --nats nats://log:4222 --nats-monitor http://log:8222 \
	  --redis redis://gate:6379 --postgres postgres://voucherd@db/shop`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	draws, err := c.drawSource()
	if err := cmp.Or(err, c.complete(), c.checkNames(opening{})); err != nil {
		return exitError{exitUnchecked, err}
	}
	config := doctor.Config{
		Deployment: c.Deployment, LogAddress: c.logAddress(), RedisURL: c.Redis, PostgresURL: c.Postgres,
		NATS: c.natsOptions(false), NATSMonitors: c.NATSMonitor,
		OpenLog: func(ctx context.Context) (pairing.Log, error) { return c.connectLog(ctx, false, nil) },
	}
	if c.Broker == brokerRedis {
		config.LogRedisURL = c.LogRedis
	}
	findings := append(doctor.Examine(ctx, config), doctor.ExamineCallers(ctx, c.auth())...)
	if draws.relay != nil {
		findings = append(findings, doctor.ExamineBeacon(ctx, draws.relay, draws.chain)...)
	}
	for i := range findings {
		findings[i].Detail = hidePasswords(findings[i].Detail)
	}
	failed := slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Fail })
	if c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(struct {
			Passed   bool             `json:"passed"`
			Findings []doctor.Finding `json:"findings"`
		}{!failed, findings})
	} else {
		err = printFindings(os.Stdout, findings)
	}
	if err == nil && failed {
		err = exitError{status: exitFailed}
	}
	return err
}

func printFindings(out io.Writer, findings []doctor.Finding) error {
	var b strings.Builder
	counts := map[doctor.Level]int{}
	for _, f := range findings {
		level := string(f.Level)
		counts[f.Level]++
		if f.Level != doctor.OK {
			level = strings.ToUpper(level)
		}
		fmt.Fprintf(&b, "%-8s %-9s %-11s %s\n", level, f.Store, f.Check, f.Detail)
		if f.Fix != "" {
			fmt.Fprintf(&b, "%31sFix: %s\n", "", f.Fix)
		}
	}
	fmt.Fprintf(&b, "\nFailures: %d. Warnings: %d. Not visible from here: %d.\n", counts[doctor.Fail], counts[doctor.Warn], counts[doctor.Unknown])
	_, err := io.WriteString(out, b.String())
	return err
}
