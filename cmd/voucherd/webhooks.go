package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/rs/zerolog"

	"voucherd/internal/webhooks"
)

// parkedShown is how many parked events of each endpoint are listed.
const parkedShown = 100

type webhooksCommand struct {
	Status webhooksStatusCommand `cmd:"" help:"Show each endpoint's lag and parked events."`
	Resend webhooksResendCommand `cmd:"" help:"Send events again, or wake an endpoint that is disabled or lost."`
}

type webhooksStatusCommand struct {
	JSON bool `name:"json" help:"Print JSON."`
	toolFlags
}

func (*webhooksStatusCommand) Help() string {
	return `It exits with 1 if an endpoint needs an operator: it is disabled or lost, or has parked events.

Example:

	voucherd webhooks status --data ./sale`
}

type endpointReport struct {
	webhooks.Status
	ParkedEvents []webhooks.Parked `json:"parked_events"`
}

func (r endpointReport) needsOperator() bool {
	return r.State == webhooks.Disabled || r.State == webhooks.Lost || r.Parked > 0
}

func (c *webhooksStatusCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	reports, err := c.read(ctx, logger)
	if err == nil && c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(map[string][]endpointReport{"endpoints": reports})
	} else if err == nil {
		err = printEndpoints(reports)
	}
	switch {
	case err != nil:
		return exitError{exitUnchecked, err}
	case slices.ContainsFunc(reports, endpointReport.needsOperator):
		return exitError{status: exitFailed}
	}
	return nil
}

func (c *webhooksStatusCommand) read(ctx context.Context, logger zerolog.Logger) ([]endpointReport, error) {
	s, _, err := c.openAll(ctx, opening{logger: logger})
	if err != nil {
		return nil, err
	}
	defer s.close()
	store := s.postgres.Webhooks()
	statuses, err := webhooks.Statuses(ctx, store, s.log)
	reports := make([]endpointReport, len(statuses))
	for i := 0; i < len(statuses) && err == nil; i++ {
		reports[i].Status = statuses[i]
		reports[i].ParkedEvents, err = store.Parked(ctx, statuses[i].Name, parkedShown)
	}
	return reports, err
}

var stateAdvice = map[webhooks.State]string{
	webhooks.Disabled:   "has answered 410 Gone. Once it works again, `voucherd webhooks resend --since now` goes on where it stopped.",
	webhooks.Lost:       "has lost its progress. Run `voucherd webhooks resend --since TIME --webhook-url URL`, with a time up to which it surely has every event.",
	webhooks.Unattended: "has no instance with the role webhooks and its --webhook-url.",
}

func printEndpoints(reports []endpointReport) error {
	if len(reports) == 0 {
		fmt.Println("There are no endpoints. Start voucherd with --webhook-url and --webhook-secret.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ENDPOINT\tSTATE\tLAG\tOLDEST WAITING\tPARKED\tFAILURES\tLAST ERROR")
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\t%d\t%s\n", r.Label, r.State, r.Lag, r.OldestWaiting, r.Parked, r.Failures, r.LastError)
	}
	for _, r := range reports {
		if advice := stateAdvice[r.State]; advice != "" {
			fmt.Fprintf(table, "\n%s %s\n", r.Label, advice)
		}
		if r.Parked > 0 {
			fmt.Fprintf(table, "\nParked for %s (%d of %d); `voucherd webhooks resend --parked` tries them again:\n", r.Label, len(r.ParkedEvents), r.Parked)
		}
		for _, event := range r.ParkedEvents {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", event.ID, event.Type, event.At, event.Error)
		}
	}
	return table.Flush()
}
