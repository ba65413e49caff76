package domain

import (
	"hash/maphash"
	"slices"
)

var fingerprintSeed = maphash.MakeSeed()

// History is a Voucher that also remembers which events it has seen, at eight bytes each. That
// lets a reader tell a harmless copy of an event from a rival for its version.
type History struct {
	Voucher
	fingerprints []uint64
	// skips has the repairs that have passed over versions, oldest first.
	skips []Repair
}

// Apply adds the next event, as [Voucher.Apply] does.
func (h *History) Apply(e *Event) error {
	if err := h.Voucher.Apply(e); err != nil {
		return err
	}
	h.fingerprints = append(h.fingerprints, fingerprint(e))
	if e.After() != e.Version-1 {
		h.skips = append(h.skips, *e.Repair)
	}
	return nil
}

// Holds says whether this very event has been applied.
func (h *History) Holds(e *Event) bool {
	if e.Version < 1 || e.Version > h.Version || h.PassedOver(e.Version) {
		return false
	}
	index := e.Version - 1
	for _, skip := range h.skips {
		if skip.PassesTo < e.Version {
			index -= skip.PassesTo - skip.PassesFrom + 1
		}
	}
	return h.fingerprints[index] == fingerprint(e)
}

// PassedOver says whether a repair that has been applied has voided the version.
func (h *History) PassedOver(version int64) bool {
	return slices.ContainsFunc(h.skips, func(skip Repair) bool { return skip.PassesFrom <= version && version <= skip.PassesTo })
}

func fingerprint(e *Event) uint64 {
	flat := *e
	flat.Terms, flat.Repair, flat.Restatement, flat.Entry, flat.Draw = nil, nil, nil, nil, nil
	return maphash.Comparable(fingerprintSeed, flat) ^ hashOf(e.Terms) ^ hashOf(e.Repair) ^ hashOf(e.Restatement) ^ hashOf(e.Entry) ^ hashOf(e.Draw)
}

func hashOf[T comparable](part *T) uint64 {
	if part == nil {
		return 0
	}
	return maphash.Comparable(fingerprintSeed, *part)
}
