package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"voucherd/domain"
	"voucherd/internal/webhooks"
)

// webhookFlags are plain strings that webhookConfig checks. The flag parser would quote a value that it
// refuses, and these hold secrets.
type webhookFlags struct {
	WebhookURL          []string `group:"Webhooks" placeholder:"URL" name:"webhook-url" sep:" " help:"An endpoint that gets every event; repeat it for several."`
	WebhookSecret       string   `group:"Webhooks" placeholder:"whsec_…" help:"Signs the webhooks. Required with --webhook-url."`
	SecondWebhookSecret string   `group:"Webhooks" placeholder:"whsec_…" help:"Signs beside --webhook-secret, while that is replaced."`
	WebhookTypes        []string `group:"Webhooks" placeholder:"TYPE" help:"The types of event to send, with commas. Default: all but OrderRestated, EntryRestated and DrawRestated."`
}

func (f *webhookFlags) webhookConfig() (config webhooks.Config, err error) {
	if config.Endpoints, err = parseEndpoints(f.WebhookURL); err != nil {
		return config, err
	}
	if config.Types, err = domain.ParseEventTypes("--webhook-types", strings.Join(f.WebhookTypes, ",")); err != nil {
		return config, err
	}
	if len(config.Endpoints) > 0 && f.WebhookSecret == "" {
		return config, errors.New("--webhook-url needs --webhook-secret, for example the output of `echo whsec_$(openssl rand -base64 32)`")
	}
	for _, given := range []struct{ flag, text string }{{"--webhook-secret", f.WebhookSecret}, {"--second-webhook-secret", f.SecondWebhookSecret}} {
		if given.text == "" {
			continue
		}
		secret, err := webhooks.ParseSecret(given.text)
		if err != nil {
			return config, fmt.Errorf("%s is refused: %w", given.flag, err)
		}
		config.Secrets = append(config.Secrets, secret)
	}
	return config, nil
}

func parseEndpoints(given []string) (endpoints []webhooks.Endpoint, err error) {
	for i, text := range strings.Fields(strings.Join(given, " ")) {
		endpoint, err := webhooks.ParseEndpoint(text)
		switch {
		case strings.Contains(text, ",http://"), strings.Contains(text, ",https://"), strings.HasSuffix(text, ","):
			return nil, errors.New("--webhook-url takes several URLs with spaces between them, not commas")
		case err != nil:
			return nil, fmt.Errorf("--webhook-url (number %d) is refused: %w", i+1, err)
		case slices.ContainsFunc(endpoints, func(other webhooks.Endpoint) bool { return other.Name == endpoint.Name }):
			return nil, fmt.Errorf("--webhook-url names %s twice", endpoint.Label)
		}
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}
