package reconciler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"voucherd/domain"
)

// seenTerms are a voucher's terms as a witness that is ahead of the log has them.
type seenTerms struct {
	VoucherID string       `json:"voucher_id"`
	SeenIn    string       `json:"seen_in"`
	Terms     domain.Terms `json:"lost_terms"`
	version   int64
}

func (e *evidence) considerTerms(store string, terms *domain.Terms, version int64) {
	if terms != nil {
		e.terms = append(e.terms, seenTerms{SeenIn: store, Terms: *terms, version: version})
	}
}

// knownTerms returns the terms that the gate or else Postgres has, or nil.
func (c *comparison) knownTerms() *domain.Terms {
	if c.gate.Terms == nil && c.postgres != nil && c.postgres.Voucher.Version > 0 {
		return &c.postgres.Voucher.Terms
	}
	return c.gate.Terms
}

// latestTerms returns those of the latest change that the log or a witness has.
func (e *evidence) latestTerms() (terms domain.Terms, known bool) {
	logged := e.fold.State
	terms, known = logged.Terms, logged.Version > 0
	version := logged.TermsVersion
	if e.fold.RepairIsUnfinished() { // It began with terms that may not be the final ones.
		version = 0
	}
	for i := range e.terms {
		seen := &e.terms[i]
		// An id that was created again after the loss may be another kind of voucher.
		fits := logged.Version == 0 || seen.Terms.Kind == logged.Kind && seen.Terms.PerUserLimit == logged.PerUserLimit
		// Postgres does not store unknown terms, so another witness of the same change is preferred.
		if fits && (!known || seen.version > version || seen.version == version && seen.Terms.Known() == terms) {
			terms, version, known = seen.Terms, seen.version, true
		}
	}
	return terms, known
}

// reportLostTerms names the changes, such as a pause or a cut in stock, that accepting the log undoes.
func (c *comparison) reportLostTerms() error {
	logged := c.evidence.fold.State
	known := map[domain.Terms]bool{logged.Known(): true}
	for i := range c.evidence.terms {
		witness := &c.evidence.terms[i]
		if known[witness.Terms.Known()] {
			continue
		}
		known[witness.Terms.Known()] = true
		witness.VoucherID = c.VoucherID
		c.lostTerms = append(c.lostTerms, *witness)
		if logged.Version == 0 {
			c.addFinding(inLog, "it lacks the voucher itself, whose terms %s has", witness.SeenIn)
			continue
		}
		changes, err := describeChanges(&witness.Terms, &logged.Terms)
		if err != nil {
			return err
		}
		c.addFinding(inLog, "it lacks a change of terms that %s has, and --accept-log undoes it: %s", witness.SeenIn, changes)
	}
	return nil
}

func describeChanges(seen, logged *domain.Terms) (string, error) {
	var fields [2]map[string]json.RawMessage
	for i, terms := range []*domain.Terms{seen, logged} {
		data, err := json.Marshal(terms)
		if err == nil {
			err = json.Unmarshal(data, &fields[i])
		}
		if err != nil {
			return "", err
		}
	}
	var changes []string
	inEither := maps.Clone(fields[0])
	maps.Copy(inEither, fields[1])
	for _, name := range slices.Sorted(maps.Keys(inEither)) {
		if from, to := string(fields[0][name]), string(fields[1][name]); from != to {
			changes = append(changes, fmt.Sprintf("%s goes from %.60s back to %.60s", name, cmp.Or(from, "null"), cmp.Or(to, "null")))
		}
	}
	return strings.Join(changes, ", "), nil
}
