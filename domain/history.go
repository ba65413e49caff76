package domain

import "hash/maphash"

var fingerprintSeed = maphash.MakeSeed()

// History is a Voucher that also remembers which events it has seen, at eight bytes each. That
// lets a reader tell a harmless copy of an event from a rival for its version.
type History struct {
	Voucher
	fingerprints []uint64
}

// Apply adds the next event, as [Voucher.Apply] does.
func (h *History) Apply(e *Event) error {
	if err := h.Voucher.Apply(e); err != nil {
		return err
	}
	h.fingerprints = append(h.fingerprints, fingerprint(e))
	return nil
}

// Holds says whether this very event has been applied.
func (h *History) Holds(e *Event) bool {
	return e.Version >= 1 && e.Version <= h.Version && h.fingerprints[e.Version-1] == fingerprint(e)
}

func fingerprint(e *Event) uint64 {
	flat := *e
	flat.Terms = nil
	sum := maphash.Comparable(fingerprintSeed, flat)
	if e.Terms != nil {
		sum ^= maphash.Comparable(fingerprintSeed, *e.Terms)
	}
	return sum
}
