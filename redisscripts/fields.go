package redisscripts

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/eventjson"
)

// counterNames are the gate's fields that an event adds to, instead of setting them.
var counterNames = [...]string{"orders", "unpaid", "paid", "redeemed", "lapsed", "waiting", "entries"}

// countersOf returns a tally's counters in the order of counterNames.
func countersOf(t *domain.Tally) [len(counterNames)]*int64 {
	return [...]*int64{&t.Orders, &t.Unpaid, &t.Paid, &t.Redeemed, &t.Lapsed, &t.Waiting, &t.EntriesMade}
}

// counterMove adds to a counter.
type counterMove struct {
	Counter string `json:"counter"`
	Amount  int64  `json:"amount"`
}

// counterMoves returns the changes between two tallies. It includes "sold", which the scripts store as a counter
// and Go computes as a sum.
func counterMoves(before, after *domain.Tally) []counterMove {
	moves := make([]counterMove, 0, 3)
	was, is := countersOf(before), countersOf(after)
	for i, name := range counterNames {
		if amount := *is[i] - *was[i]; amount != 0 {
			moves = append(moves, counterMove{name, amount})
		}
	}
	if amount := after.Sold() - before.Sold(); amount != 0 {
		moves = append(moves, counterMove{"sold", amount})
	}
	return moves
}

// termsFields are the gate's fields that follow from the latest terms, which were set at the given
// version, and from the draw. The field "terms" is not among them: it has the terms at the mark.
func termsFields(v *domain.Voucher, version string) map[string]string {
	terms := &v.Terms
	text := eventstore.EncodeTerms(terms)
	// Decisions depend on the state of the draw as they do on the terms, so it is part of terms_id.
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %t %s", text, v.Draw.ClosedAt != 0, v.Draw.Randomness))
	orderTerms := codec{writing: true}
	orderTerms.orderTerms(terms)
	var referral domain.Outcome
	if terms.Payment == domain.NoPayment {
		referral = Referred
	}
	var group domain.Groups
	if terms.Group != "" {
		group = domain.GroupsOf(terms.Group)
	}
	return map[string]string{
		"order_terms":   orderTerms.line(),
		"latest_terms":  string(text),
		"terms_version": version,
		"randomness":    v.Draw.Randomness,
		// The version alone would not do: a Redis that went back in time gives it to other terms.
		"terms_id": hex.EncodeToString(digest[:16]) + "@" + version,

		// All that place.lua knows of the terms:
		"stock":      decimal(terms.Stock),
		"limit":      decimal(terms.PerUserLimit),
		"begins_at":  decimal(terms.BeginsAt),
		"ends_at":    decimal(terms.SaleEnd()),
		"pay_within": decimal(terms.PayWithin),
		"refusal":    string(v.PublicRefusal()),
		"group":      string(group),
		"referral":   string(referral),
		"body_end":   string(eventjson.AppendBodyEnd(nil, terms.Price())),
	}
}

// voucherFields are the gate's fields that follow from a voucher's terms and counts.
func voucherFields(v *domain.Voucher) map[string]string {
	fields := map[string]string{
		"version": decimal(v.Version), "remaining": decimal(v.Remaining), "sold": decimal(v.Sold()), "closed_at": decimal(v.Draw.ClosedAt),
	}
	for i, counter := range countersOf(&v.Tally) {
		fields[counterNames[i]] = decimal(*counter)
	}
	maps.Copy(fields, termsFields(v, decimal(v.TermsVersion)))
	return fields
}
