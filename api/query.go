package api

import (
	"maps"
	"slices"
	"strings"

	"voucherd/domain"
)

// A command reads nothing from the query string, and ignores what proxies and scripts add to it,
// such as a cache-buster. It refuses a parameter that asks for something else than it is about to do.

// misleadingParams describes one kind of such parameters.
type misleadingParams struct {
	// names match in any case, with or without dashes and underscores.
	names []string
	// harmless is the value, besides the empty one, that asks for what happens anyway.
	harmless string
	advice   string
}

var (
	unitNames     = []string{"quantity", "qty", "count", "units", "num"}
	buyerNames    = []string{"user_id", "x_user_id", "user", "buyer", "buyer_id"}
	keyNames      = []string{"idempotency_key"}
	stepNoteNames = []string{"reference", "ref", "payment_reference"}

	oneUnit        = misleadingParams{names: slices.Concat(unitNames, []string{"amount"}), harmless: "1", advice: "an order is for one unit, so send one order for each"}
	oneTicket      = misleadingParams{names: slices.Concat(unitNames, []string{"tickets"}), harmless: "1", advice: "a buyer has one entry, which wins one unit at most"}
	wholeOrder     = misleadingParams{names: unitNames, harmless: "1", advice: "a step moves the whole order, which is one unit"}
	wholeRefund    = misleadingParams{names: []string{"amount"}, advice: "an order is refunded whole, and voucherd moves no money"}
	ifMatchInQuery = misleadingParams{names: []string{"if_match", "etag"}, advice: "send the header If-Match"}
	dryRun         = misleadingParams{names: []string{"dry_run", "validate_only", "preview"}, harmless: "false", advice: "a command always takes effect"}
)

func inBody(fields ...string) misleadingParams {
	return misleadingParams{names: fields, advice: "send it in the JSON body"}
}

func orderingFor(userID string) misleadingParams {
	return misleadingParams{names: buyerNames, harmless: userID, advice: "the buyer is the token's sub, or with a key the header X-User-ID"}
}

func keyedBy(key string) misleadingParams {
	return misleadingParams{names: keyNames, harmless: key, advice: "send the header Idempotency-Key"}
}

func (c *call) checkStepQuery(action domain.Action, reference string) error {
	referenced := misleadingParams{names: stepNoteNames, harmless: reference, advice: `send {"reference": "…"} as the body`}
	if action == domain.Refund {
		return c.checkQuery(referenced, wholeOrder, wholeRefund)
	}
	return c.checkQuery(referenced, wholeOrder)
}

func (c *call) checkQuery(kinds ...misleadingParams) error {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	query := c.r.URL.Query()
	names := slices.Sorted(maps.Keys(query))
	for _, kind := range append(kinds, dryRun) {
		for _, name := range names {
			if kind.misleads(name, query[name]) {
				return invalid("the parameter %.64q would be ignored: %s", name, kind.advice)
			}
		}
	}
	return nil
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

func (m misleadingParams) misleads(name string, values []string) bool {
	name = withoutSeparators.Replace(name)
	named := slices.ContainsFunc(m.names, func(known string) bool { return strings.EqualFold(withoutSeparators.Replace(known), name) })
	return named && slices.ContainsFunc(values, func(value string) bool { return value != "" && value != m.harmless })
}
