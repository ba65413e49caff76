package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"voucherd/domain"
	"voucherd/internal/timetext"
	"voucherd/internal/webhooks"
)

type webhooksResendCommand struct {
	Since      string   `placeholder:"TIME|now" xor:"what" required:"" help:"Send every event from this moment on."`
	Parked     bool     `xor:"what" required:"" help:"Send only the parked events."`
	WebhookURL []string `placeholder:"URL" name:"webhook-url" sep:" " help:"The endpoint; repeat it for several. Default: all that Postgres knows."`
	Timezone   zoneFlag `placeholder:"ZONE" help:"Where a --since without an offset is read."`
	toolFlags
}

func (*webhooksResendCommand) Help() string {
	return `It skips no earlier event that an endpoint is still owed, unless its progress is lost. It only notes what is due, and the running instances send it.

Examples:

	voucherd webhooks resend --data ./sale --parked
	voucherd webhooks resend --data ./sale --since 2026-12-25T10:00:00+08:00 --webhook-url https://shop.example/hooks`
}

func (c *webhooksResendCommand) isFromNow() bool {
	return strings.EqualFold(strings.TrimSpace(c.Since), "now")
}

func (c *webhooksResendCommand) since() (domain.Time, error) {
	if c.Parked {
		return 0, nil
	}
	if c.isFromNow() {
		return domain.TimeOf(time.Now()), nil
	}
	moment, err := timetext.Parse(c.Since, c.Timezone.zone)
	switch {
	case err != nil:
		return 0, timeFlagError("--since", err)
	case time.Until(moment) > webhooks.ClockMargin:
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
	known, err := s.postgres.Webhooks().Statuses(ctx)
	if err != nil {
		return err
	}
	chosen, err := chooseEndpoints(known, named)
	if err != nil {
		return err
	}
	var failures []error
	for _, endpoint := range chosen {
		failures = append(failures, c.resend(ctx, s, endpoint, since))
	}
	return errors.Join(failures...)
}

func (c *webhooksResendCommand) resend(ctx context.Context, s *stores, endpoint webhooks.Status, since domain.Time) error {
	store := s.postgres.Webhooks()
	// `--since now` without a URL may be meant for another endpoint, and would make a lost one skip all that it is owed.
	mayMeanAnother := c.isFromNow() && len(c.WebhookURL) == 0
	if endpoint.State == webhooks.Lost && (c.Parked || mayMeanAnother) {
		return fmt.Errorf("%s %s", endpoint.Label, stateAdvice[webhooks.Lost])
	}
	if c.Parked {
		count, err := store.RetryParked(ctx, endpoint.Name, 0)
		if err == nil {
			fmt.Printf("%s gets its parked events again: %d.\n", endpoint.Label, count)
		}
		return err
	}
	err := webhooks.Resend(ctx, store, s.log, webhooks.Endpoint{Name: endpoint.Name, Label: endpoint.Label}, since)
	if err == nil {
		fmt.Printf("%s gets every event from %s on.\n", endpoint.Label, since.UTC().Format(time.RFC3339))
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
