// Package eventjson is the stored form of an event: one JSON object, of a header and a body.
//
// The two are written apart, because the body is fixed when a command is decided, and the header
// only when the gate has given the event its version and time.
package eventjson

import (
	"errors"
	"strconv"
	"unicode/utf8"

	// Quicker than encoding/json, and decoding bounds the speed of replay and reload.
	"github.com/segmentio/encoding/json"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// Header is what every event begins with, in every format.
type Header struct {
	Format    int64            `json:"format"`
	Type      domain.EventType `json:"type"`
	VoucherID string           `json:"voucher_id"`
	Version   int64            `json:"version"`
	Remaining domain.Count     `json:"remaining"`
	At        domain.Time      `json:"at"`
	CommandID domain.ID        `json:"command_id"`
}

// eventFields has the fields of domain.Event and is converted from it, so a field that is missing
// here does not compile. Those tagged "-" are in the header, or are the terms or the price.
type eventFields struct {
	Type      domain.EventType `json:"-"`
	VoucherID string           `json:"-"`
	Version   int64            `json:"-"`
	Remaining domain.Count     `json:"-"`
	At        domain.Time      `json:"-"`
	CommandID domain.ID        `json:"-"`
	Actor     domain.Actor     `json:"actor,omitempty"`

	Terms  *domain.Terms `json:"-"`
	Reason string        `json:"reason,omitempty"`

	OrderID        domain.ID     `json:"order_id,omitempty"`
	UserID         string        `json:"user_id,omitempty"`
	Price          domain.Price  `json:"-"`
	PayBy          domain.Time   `json:"pay_by,omitempty"`
	IdempotencyKey string        `json:"idempotency_key,omitempty"`
	Reference      string        `json:"reference,omitempty"`
	Code           domain.Code   `json:"code,omitempty"`
	UseBy          domain.Time   `json:"use_by,omitempty"`
	Was            domain.Status `json:"was,omitempty"`

	Ticket domain.Ticket `json:"ticket,omitempty"`
	InDraw bool          `json:"in_draw,omitempty"`
	Draw   *domain.Draw  `json:"draw,omitempty"`

	Repair      *domain.Repair           `json:"repair,omitempty"`
	Restatement *domain.Restatement      `json:"restatement,omitempty"`
	Entry       *domain.EntryRestatement `json:"entry,omitempty"`
}

type body struct {
	eventFields
	TermsJSON json.RawMessage `json:"terms,omitempty"`
}

// pricedBody is a body as it is read.
type pricedBody struct {
	body
	ShopID   string `json:"shop_id"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// HeaderOf returns the event's header, with the lowest format that is safe for it.
func HeaderOf(e *domain.Event) Header {
	return Header{
		Format: e.Format(), Type: e.Type, VoucherID: e.VoucherID, Version: e.Version,
		Remaining: e.Remaining, At: e.At, CommandID: e.CommandID,
	}
}

// AppendBody appends all that is not in the header, as a JSON object on one line.
func AppendBody(out []byte, e *domain.Event) []byte {
	out = AppendBodyStart(out, e)
	// An order's event with neither actor nor price is from the first release. Its price is unknown, and must not
	// be written as zero.
	if e.OrderID != 0 && (e.Actor != "" || e.Price != domain.Price{}) {
		return AppendBodyEnd(out, e.Price)
	}
	return append(out, '}')
}

// AppendBodyEnd appends the price of an order's event, and closes the body. It is apart because the
// gate, and not Go, knows the terms under which an order is placed.
func AppendBodyEnd(out []byte, price domain.Price) []byte {
	out = jsontext.String(append(out, `,"shop_id":`...), price.ShopID)
	out = strconv.AppendInt(append(out, `,"amount":`...), price.Amount, 10)
	out = jsontext.String(append(out, `,"currency":`...), price.Currency)
	return append(out, '}')
}

// AppendBodyStart appends all that comes before [AppendBodyEnd].
func AppendBodyStart(out []byte, e *domain.Event) []byte {
	b := body{eventFields: eventFields(*e)}
	if e.Terms != nil {
		b.TermsJSON = EncodeTerms(e.Terms)
	}
	out, _ = json.Append(out, &b, json.TrustRawMessage) // No field of a body can fail to encode.
	return out[:len(out)-1]
}

// Join makes the stored event of a header and a body, whose bytes it does not look at. It adds a
// pay_by unless that is zero, since the gate's clock sets it after the body was written.
func Join(h *Header, body []byte, payBy domain.Time) []byte {
	out := make([]byte, 0, 224+len(h.VoucherID)+len(body))
	out = strconv.AppendInt(append(out, `{"format":`...), h.Format, 10)
	out = jsontext.String(append(out, `,"type":`...), string(h.Type))
	out = jsontext.String(append(out, `,"voucher_id":`...), h.VoucherID)
	out = strconv.AppendInt(append(out, `,"version":`...), h.Version, 10)
	out = h.Remaining.AppendJSON(append(out, `,"remaining":`...))
	out = h.At.AppendJSON(append(out, `,"at":`...))
	out = jsontext.QuotedInt(append(out, `,"command_id":`...), int64(h.CommandID))
	if len(body) > len("{}") {
		out = append(append(out, ','), body[1:len(body)-1]...)
	}
	if payBy != 0 {
		out = payBy.AppendJSON(append(out, `,"pay_by":`...))
	}
	return append(out, '}')
}

// Decode reads a stored event and its format, and does not judge them. It ignores fields that it
// does not know.
func Decode(data []byte) (event domain.Event, format int64, err error) {
	stored := struct {
		Header
		pricedBody
	}{Header: Header{Remaining: domain.Unlimited}}
	if err := parse(data, &stored); err != nil {
		return domain.Event{}, 0, err
	}
	event, err = stored.event(&stored.Header)
	return event, stored.Format, err
}

// DecodeBody is Decode for a body that has not been joined to its header.
func DecodeBody(h *Header, data []byte) (domain.Event, error) {
	var b pricedBody
	if err := parse(data, &b); err != nil {
		return domain.Event{}, err
	}
	return b.event(h)
}

func (b *pricedBody) event(h *Header) (e domain.Event, err error) {
	e = domain.Event(b.eventFields)
	e.Type, e.VoucherID, e.Version = h.Type, h.VoucherID, h.Version
	e.Remaining, e.At, e.CommandID = h.Remaining, h.At, h.CommandID
	e.Price = domain.Price{ShopID: b.ShopID, Amount: b.Amount, Currency: b.Currency}
	if len(b.TermsJSON) > 0 && string(b.TermsJSON) != "null" {
		e.Terms, err = DecodeTerms(b.TermsJSON)
	}
	return e, err
}

// Name is the part of the header that says whose event this is. The rest may be unreadable.
type Name struct {
	Format    int64            `json:"format"`
	Type      domain.EventType `json:"type"`
	VoucherID string           `json:"voucher_id"`
	Version   int64            `json:"version"`
}

// DecodeName reads as much of the name as it can: a field of another type stays zero.
func DecodeName(data []byte) Name {
	var members map[string]json.RawMessage
	var name Name
	if parse(data, &members) == nil {
		_ = parse(members["format"], &name.Format)
		_ = parse(members["type"], &name.Type)
		_ = parse(members["voucher_id"], &name.VoucherID)
		_ = parse(members["version"], &name.Version)
	}
	return name
}

var errNotJSON = errors.New("it is not JSON")

// parse refuses invalid UTF-8 and JSON, because the same bytes are passed on to strict readers.
func parse[T any](data []byte, into *T) error {
	if !utf8.Valid(data) || !json.Valid(data) {
		return errNotJSON
	}
	_, err := json.Parse(data, into, json.DontMatchCaseInsensitiveStructFields)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch { // The library's own text quotes the value, which may be a code.
	case !isMismatch:
		return err
	case mismatch.Field == "":
		return errors.New("it is not a JSON object")
	default:
		return errors.New("the field " + strconv.Quote(mismatch.Field) + " is malformed")
	}
}
