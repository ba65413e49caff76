package eventstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/mailru/easyjson/jlexer"
	fastjson "github.com/segmentio/encoding/json"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// format rises when an older reader would misread an event. A new field does not raise it, and a
// new event type does.
const format = 1

// ErrNewerFormat stops a reader: skipping what it cannot understand would corrupt its state.
var ErrNewerFormat = errors.New("the event has a newer format than this voucherd knows: upgrade voucherd")

// Encode writes an event as one line of JSON.
func Encode(e *domain.Event) []byte {
	out := make([]byte, 0, 224+len(e.VoucherID)+len(e.UserID))
	out = strconv.AppendInt(append(out, `{"format":`...), format, 10)
	out = jsontext.String(append(out, `,"type":`...), string(e.Type))
	out = jsontext.String(append(out, `,"voucher_id":`...), e.VoucherID)
	out = strconv.AppendInt(append(out, `,"version":`...), e.Version, 10)
	out = e.Remaining.AppendJSON(append(out, `,"remaining":`...))
	out = e.At.AppendJSON(append(out, `,"at":`...))
	out = jsontext.QuotedInt(append(out, `,"command_id":`...), int64(e.CommandID))
	if e.OrderID != 0 {
		out = jsontext.QuotedInt(append(out, `,"order_id":`...), int64(e.OrderID))
	}
	out = jsontext.OptionalField(out, "user_id", e.UserID)
	if e.PayBy != 0 {
		out = e.PayBy.AppendJSON(append(out, `,"pay_by":`...))
	}
	out = jsontext.OptionalField(out, "idempotency_key", e.IdempotencyKey)
	out = jsontext.OptionalField(out, "reference", e.Reference)
	out = jsontext.OptionalField(out, "reason", e.Reason)
	if e.Terms != nil {
		out = append(append(out, `,"terms":`...), EncodeTerms(e.Terms)...)
	}
	return append(out, '}')
}

// EncodeTerms writes terms as one line of JSON. Equal terms give equal bytes.
func EncodeTerms(terms *domain.Terms) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(terms) // No field of Terms can fail to encode.
	return bytes.TrimSpace(out.Bytes())
}

// DecodeTerms is the inverse of EncodeTerms.
func DecodeTerms(data []byte) (*domain.Terms, error) {
	terms := &domain.Terms{Stock: domain.Unlimited, PerUserLimit: domain.Unlimited}
	return terms, json.Unmarshal(data, terms)
}

// Decode reads and checks one event, and ignores fields that it does not know. With
// ErrNewerFormat the event's VoucherID is set if it could be read.
func Decode(data []byte) (domain.Event, error) {
	// The lexer forgives some faults, and the bytes are passed on to readers that do not.
	if !fastjson.Valid(data) {
		return domain.Event{}, errors.New("not an event: it is not JSON")
	}
	event := domain.Event{Remaining: domain.Unlimited}
	found, err := decodeFields(data, &event)
	if err != nil {
		// A newer format may give a known field another type.
		var header struct {
			Format    int64  `json:"format"`
			VoucherID string `json:"voucher_id"`
		}
		if json.Unmarshal(data, &header) == nil && header.Format > format {
			found, event.VoucherID = header.Format, header.VoucherID
		}
	}
	switch {
	case found > format:
		return domain.Event{VoucherID: event.VoucherID}, fmt.Errorf("%w (format %d)", ErrNewerFormat, found)
	case err != nil:
	case found != format:
		err = errors.New("format is missing")
	default:
		err = event.Check()
	}
	if err != nil {
		return domain.Event{}, fmt.Errorf("not an event: %w", err)
	}
	return event, nil
}

// decodeFields drives a lexer by hand, because decoding bounds the speed of replay and reload.
func decodeFields(data []byte, e *domain.Event) (foundFormat int64, err error) {
	in := jlexer.Lexer{Data: data}
	in.Delim('{')
	for !in.IsDelim('}') {
		name := in.UnsafeFieldName(false)
		in.WantColon()
		switch {
		case in.IsNull():
			in.Skip()
		case name == "format":
			if foundFormat = in.Int64(); !in.Ok() {
				return 0, errors.New(`the field "format" is malformed`)
			}
		default:
			if err := decodeField(&in, name, e); err != nil || !in.Ok() {
				return foundFormat, fmt.Errorf("the field %.40q is malformed", name)
			}
		}
		in.WantComma()
	}
	in.Delim('}')
	in.Consumed()
	if !in.Ok() {
		return foundFormat, errors.New("it is not one whole JSON object")
	}
	return foundFormat, nil
}

func decodeField(in *jlexer.Lexer, name string, e *domain.Event) (err error) {
	switch name {
	case "type":
		e.Type = domain.EventType(in.StringIntern())
	case "voucher_id":
		e.VoucherID = in.StringIntern()
	case "version":
		e.Version = in.Int64()
	case "remaining":
		err = e.Remaining.UnmarshalJSON(in.Raw())
	case "at":
		err = e.At.UnmarshalJSON(in.Raw())
	case "command_id":
		e.CommandID, err = domain.ParseID(in.UnsafeString())
	case "order_id":
		e.OrderID, err = domain.ParseID(in.UnsafeString())
	case "user_id":
		e.UserID = in.String()
	case "pay_by":
		err = e.PayBy.UnmarshalJSON(in.Raw())
	case "idempotency_key":
		e.IdempotencyKey = in.String()
	case "reference":
		e.Reference = in.String()
	case "reason":
		e.Reason = in.String()
	case "terms":
		e.Terms, err = DecodeTerms(in.Raw())
	default:
		in.SkipRecursive()
	}
	return err
}
