package reconciler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"voucherd/domain"
	"voucherd/internal/history"
)

// lostTerms are a voucher's terms as a store that is ahead of the log has them.
type lostTerms struct {
	VoucherID string       `json:"voucher_id"`
	SeenIn    string       `json:"seen_in"`
	Terms     domain.Terms `json:"lost_terms"`
}

// findLostTerms names the changes, such as a pause or a cut in stock, that accepting the log undoes.
func (c *comparison) findLostTerms(fold *history.Verified) error {
	var seen []lostTerms
	if c.gate.Terms != nil && slices.Contains(fold.Lacks, c.gate.Mark.Mark) {
		seen = append(seen, lostTerms{c.VoucherID, inGate, *c.gate.Terms})
	}
	if c.gate.EarlierTerms != nil && slices.Contains(fold.Lacks, c.gate.EarlierMark) {
		seen = append(seen, lostTerms{c.VoucherID, inGate, *c.gate.EarlierTerms})
	}
	for _, chunk := range c.gate.Outbox { // A change is acknowledged before it leaves the outbox.
		for i := range chunk.Events {
			if terms := chunk.Events[i].Terms; terms != nil {
				seen = append(seen, lostTerms{c.VoucherID, inGate + " outbox", *terms})
			}
		}
	}
	if c.postgres != nil && slices.Contains(fold.Lacks, c.postgres.Voucher.Mark) {
		seen = append(seen, lostTerms{c.VoucherID, inPostgres, c.postgres.Voucher.Terms})
	}
	known := map[domain.Terms]bool{fold.State.Known(): true}
	for i := range seen {
		witness := &seen[i]
		if known[witness.Terms.Known()] {
			continue
		}
		known[witness.Terms.Known()] = true
		c.lostTerms = append(c.lostTerms, *witness)
		if fold.State.Version == 0 {
			c.find(inLog, "it lacks the voucher itself, whose terms %s has", witness.SeenIn)
			continue
		}
		changes, err := describeChanges(&witness.Terms, &fold.State.Terms)
		if err != nil {
			return err
		}
		c.find(inLog, "it lacks a change of terms that %s has, and --accept-log undoes it: %s", witness.SeenIn, changes)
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
	for _, name := range slices.Sorted(maps.Keys(fields[0])) {
		if !bytes.Equal(fields[0][name], fields[1][name]) {
			changes = append(changes, fmt.Sprintf("%s goes from %.60s back to %.60s", name, fields[0][name], fields[1][name]))
		}
	}
	return strings.Join(changes, ", "), nil
}
