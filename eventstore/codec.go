package eventstore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"voucherd/domain"
	"voucherd/internal/eventjson"
)

// newestFormat is the highest that this version reads. [domain.Event.Format] picks the one to write.
const newestFormat = 2

// ErrNewerFormat stops a reader: skipping what it cannot understand would corrupt its state.
var ErrNewerFormat = errors.New("the event has a newer format than this voucherd knows: upgrade voucherd")

// Unreadable is the error for a message with a sound header, whose type or body this version does
// not understand. Its voucher cannot be followed past it.
type Unreadable struct {
	Type      domain.EventType
	VoucherID string
	Version   int64

	format int64
	cause  error
}

func (u *Unreadable) Error() string {
	cause := strings.ToValidUTF8(u.cause.Error(), "") // A decoder may quote half a character.
	return fmt.Sprintf("this voucherd cannot read version %d of voucher %s (format %d): %.300s", u.Version, u.VoucherID, u.format, cause)
}

// Is matches ErrNewerFormat, so that a caller who does not know Unreadable stops instead of skipping
// the event. A message that may be foreign does not match.
func (u *Unreadable) Is(target error) bool { return target == ErrNewerFormat && !u.MayBeForeign() }

// MayBeForeign is true of a message of format 1. The first release skipped such a message and gave its
// version to the next event, so it must be ignored if a readable event has the same version.
func (u *Unreadable) MayBeForeign() bool { return u.format == 1 }

// Encode writes an event as one line of JSON.
func Encode(e *domain.Event) []byte {
	header := eventjson.HeaderOf(e)
	return eventjson.Join(&header, eventjson.AppendBody(nil, e), 0)
}

// EncodeTerms writes terms as one line of JSON. Equal terms give equal bytes.
func EncodeTerms(terms *domain.Terms) []byte { return eventjson.EncodeTerms(terms) }

// DecodeTerms is the inverse of EncodeTerms.
func DecodeTerms(data []byte) (*domain.Terms, error) { return eventjson.DecodeTerms(data) }

// Decode reads and checks one event, and ignores fields that it does not know. With an
// [Unreadable] or ErrNewerFormat, the event's VoucherID is set if it could be read.
func Decode(data []byte) (domain.Event, error) {
	event, format, err := eventjson.Decode(data)
	if err == nil {
		err = checkUnderstood(&event, format)
	}
	if err == nil {
		return event, nil
	}
	name := eventjson.DecodeName(data)
	soundHeader := name.Format >= 1 && name.Type != "" && name.Version >= 1 && domain.CheckVoucherID("voucher_id", name.VoucherID) == nil
	switch {
	case name.Format > newestFormat:
		return domain.Event{VoucherID: name.VoucherID}, fmt.Errorf("%w (format %d)", ErrNewerFormat, name.Format)
	case soundHeader:
		return domain.Event{VoucherID: name.VoucherID},
			&Unreadable{Type: name.Type, VoucherID: name.VoucherID, Version: name.Version, format: name.Format, cause: err}
	default:
		return domain.Event{}, fmt.Errorf("not an event: %w", err)
	}
}

func checkUnderstood(event *domain.Event, format int64) error {
	switch {
	case format < 1:
		return errors.New("format is missing")
	case format > newestFormat:
		return ErrNewerFormat
	default:
		return cmp.Or(event.Check(), event.CheckFormat(format))
	}
}
