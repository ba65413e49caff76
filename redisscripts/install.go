package redisscripts

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

var installScript = script("gate.lua", "install.lua")

const (
	// stagingLife frees what a reload that died has left.
	stagingLife = 2 * time.Minute
	// stagingFields keeps each write short enough not to hold up other vouchers.
	stagingFields = 2000
)

// Install replaces a gate by the state of a sale, whose last event the mark names. It does so in
// one step, and only if the gate is missing, or is not live and is still as seen was before the
// log was read. Otherwise it reports false: somebody else has been quicker.
func (g *Gate) Install(ctx context.Context, voucherID string, sale *domain.Sale, mark Mark, seen *Snapshot) (bool, error) {
	attempt := "load:" + rand.Text() + ":"
	keys := gateKeys(voucherID, attempt+"orders", attempt+"buyers", attempt+"keys")
	staging := stager{gate: g, keys: keys[5:]}
	if err := staging.stage(ctx, sale); err != nil {
		return false, err
	}

	counts := []string{decimal(len(sale.ByID)), decimal(len(sale.Buyers)), decimal(len(sale.Keys) + len(sale.Changes))}
	args := append([]string{string(seen.State), seen.Mark.stored}, counts...)
	args = append(args,
		"state", string(Live), "mark", mark.encode(), "mark_version", decimal(sale.Version), "version", decimal(sale.Version),
		"terms_version", decimal(sale.TermsVersion), "taken_version", decimal(sale.TakenVersion), "at", decimal(sale.At),
		"remaining", decimal(sale.Remaining), "sold", decimal(sale.Sold()),
		"orders", counts[0], "buyers", counts[1], "keys", counts[2], "chunks", "0", "lease_until", "0")
	for i, value := range decidingTerms(&sale.Terms) {
		args = append(args, decidingFields[i], value)
	}
	if sale.Version > 0 {
		args = append(args, "terms", string(eventstore.EncodeTerms(&sale.Terms)),
			"created_by", sale.CreatedBy.String(), "original_digest", digest(&sale.Original))
	}
	result, err := installScript.Run(ctx, g.client, keys, args).Text()
	if result == "incomplete" {
		return false, errors.New("the gate's Redis lost part of a reload while it was being written")
	}
	return result == "installed", err
}

// stager writes the hashes of a new gate under expiring names.
type stager struct {
	gate    *Gate
	keys    []string
	pending []string
	err     error
}

func (s *stager) stage(ctx context.Context, sale *domain.Sale) error {
	orders, buyers, keyed := s.keys[0], s.keys[1], s.keys[2]
	for id, order := range sale.ByID {
		s.add(ctx, orders, id.String(), encodeOrder(order))
	}
	s.flush(ctx, orders)
	for userID, buyer := range sale.Buyers {
		s.add(ctx, buyers, userID, encodeBuyer(buyer))
	}
	s.flush(ctx, buyers)
	for key, id := range sale.Keys {
		s.add(ctx, keyed, key.UserID+"\t"+key.Key, id.String())
	}
	for id, version := range sale.Changes {
		s.add(ctx, keyed, "\t"+id.String(), decimal(version))
	}
	s.flush(ctx, keyed)
	return s.err
}

func (s *stager) add(ctx context.Context, hash, field, value string) {
	if s.pending = append(s.pending, field, value); len(s.pending) == 2*stagingFields {
		s.flush(ctx, hash)
	}
}

func (s *stager) flush(ctx context.Context, hash string) {
	if len(s.pending) > 0 && s.err == nil {
		pipe := s.gate.client.Pipeline()
		pipe.HSet(ctx, hash, s.pending)
		for _, key := range s.keys {
			pipe.PExpire(ctx, key, stagingLife)
		}
		_, s.err = pipe.Exec(ctx)
	}
	s.pending = s.pending[:0]
}
