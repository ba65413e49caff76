package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/timetext"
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
	webhooks.Lost:       "has lost its progress. Run `voucherd webhooks resend --since TIME`, with a time up to which it surely has every event.",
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

type webhooksResendCommand struct {
	Since      string   `placeholder:"TIME|now" xor:"what" required:"" help:"Send every event from this moment on."`
	Parked     bool     `xor:"what" required:"" help:"Send only the parked events."`
	WebhookURL []string `placeholder:"URL" name:"webhook-url" sep:" " help:"The endpoint; repeat it for several. Default: all that Postgres knows."`
	Timezone   zoneFlag `placeholder:"ZONE" help:"Where a --since without an offset is read."`
	toolFlags
}

func (*webhooksResendCommand) Help() string {
	return `It never skips an event that an endpoint is still owed. It only notes what is due, and the running instances send it.

Examples:

	voucherd webhooks resend --data ./sale --parked
	voucherd webhooks resend --data ./sale --since 2026-12-25T10:00:00+08:00 --webhook-url https://shop.example/hooks`
}

func (c *webhooksResendCommand) since() (domain.Time, error) {
	if c.Parked {
		return 0, nil
	}
	if strings.EqualFold(strings.TrimSpace(c.Since), "now") {
		return domain.TimeOf(time.Now()), nil
	}
	moment, err := timetext.Parse(c.Since, c.Timezone.zone)
	switch {
	case errors.Is(err, timetext.ErrNoOffset):
		return 0, fmt.Errorf("--since: %w; add one such as +08:00 or Z, or set --timezone", err)
	case err != nil:
		return 0, fmt.Errorf("--since: %w", err)
	case time.Until(moment) > time.Minute:
		return 0, fmt.Errorf("--since: %s is in the future", domain.TimeOf(moment))
	}
	return domain.TimeOf(moment), nil
}

func (c *webhooksResendCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	since, err := c.since()
	if err != nil {
		return err
	}
	named, err := parseEndpoints(c.WebhookURL)
	if err != nil {
		return err
	}
	s, _, err := c.openAll(ctx, opening{logger: logger})
	if err != nil {
		return err
	}
	defer s.close()
	store := s.postgres.Webhooks()
	known, err := store.Statuses(ctx)
	if err != nil {
		return err
	}
	chosen, err := chooseEndpoints(known, named)
	for i := 0; i < len(chosen) && err == nil; i++ {
		if c.Parked {
			err = resendParked(ctx, store, chosen[i])
		} else if err = webhooks.Resend(ctx, store, s.log, webhooks.Endpoint{Name: chosen[i].Name, Label: chosen[i].Label}, since); err == nil {
			fmt.Printf("%s gets every event from %s on.\n", chosen[i].Label, since.UTC().Format(time.RFC3339))
		}
	}
	return err
}

// chooseEndpoints refuses a URL that is not known, since a mistyped one would seem to have worked.
func chooseEndpoints(known []webhooks.Status, named []webhooks.Endpoint) (chosen []webhooks.Status, err error) {
	const advice = "start an instance with its --webhook-url first; `voucherd webhooks status` lists those that it knows"
	if len(known) == 0 {
		return nil, errors.New("the database knows no endpoint: " + advice)
	}
	if len(named) == 0 {
		return known, nil
	}
	for _, endpoint := range named {
		at := slices.IndexFunc(known, func(status webhooks.Status) bool { return status.Name == endpoint.Name })
		if at < 0 {
			return nil, fmt.Errorf("--webhook-url: the database does not know %s: %s", endpoint.Label, advice)
		}
		chosen = append(chosen, known[at])
	}
	return chosen, nil
}

func resendParked(ctx context.Context, store webhooks.Store, endpoint webhooks.Status) error {
	if endpoint.State == webhooks.Lost {
		return fmt.Errorf("%s %s", endpoint.Label, stateAdvice[webhooks.Lost])
	}
	count, err := store.RetryParked(ctx, endpoint.Name, 0)
	if err == nil {
		fmt.Printf("%s gets its parked events again: %d.\n", endpoint.Label, count)
	}
	return err
}
