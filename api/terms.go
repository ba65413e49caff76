package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"voucherd/domain"
	"voucherd/internal/timetext"
)

// termTable ties each term to its field in t and in p. A new term needs a line here. Of several
// terms at fault, the first in this order is reported.
func termTable(t *domain.Terms, p *domain.Patch, zone *time.Location) []term {
	return []term{
		termOf[domain.Kind]{name: "kind", parse: voucherKind, into: &t.Kind, byDefault: domain.Flash},
		termOf[string]{name: "shop_id", parse: trimmedID, into: &t.ShopID},
		termOf[string]{name: "title", parse: text, into: &t.Title, patch: &p.Title},
		termOf[string]{name: "subtitle", parse: text, into: &t.Subtitle, patch: &p.Subtitle, nullable: true},
		termOf[string]{name: "rules", parse: text, into: &t.Rules, patch: &p.Rules, nullable: true},
		termOf[int64]{name: "pay_value", parse: whole[int64], into: &t.PayValue, patch: &p.PayValue},
		termOf[int64]{name: "actual_value", parse: whole[int64], into: &t.ActualValue, patch: &p.ActualValue},
		termOf[string]{name: "currency", parse: currencyCode, into: &t.Currency, patch: &p.Currency, nullable: true},
		termOf[domain.Count]{name: "stock", parse: whole[domain.Count], into: &t.Stock, byDefault: domain.Unlimited, patch: &p.Stock},
		termOf[domain.Count]{name: "per_user_limit", parse: whole[domain.Count], into: &t.PerUserLimit, byDefault: domain.Unlimited},
		termOf[domain.Time]{name: "begins_at", parse: momentIn(zone, timetext.Parse), into: &t.BeginsAt, patch: &p.BeginsAt, nullable: true},
		termOf[domain.Time]{name: "ends_at", parse: momentIn(zone, timetext.ParseEnd), into: &t.EndsAt, patch: &p.EndsAt, nullable: true},
		termOf[domain.Duration]{name: "pay_within", parse: duration, into: &t.PayWithin, patch: &p.PayWithin, nullable: true},
		termOf[bool]{name: "paused", parse: boolean, into: &t.Paused, patch: &p.Paused},
		termOf[domain.Metadata]{name: "metadata", parse: metadata, into: &t.Metadata, patch: &p.Metadata, nullable: true},
		termOf[domain.Visibility]{name: "visibility", parse: choice(publicVoucher), into: &t.Visibility, patch: &p.Visibility},
		termOf[domain.CodeSource]{name: "codes", parse: choice(noCodes), into: &t.Codes},
		termOf[domain.Payment]{name: "payment", parse: choice(paymentRequired), into: &t.Payment},
		termOf[domain.Time]{name: "use_from", parse: momentIn(zone, timetext.Parse), into: &t.UseFrom},
		termOf[domain.Time]{name: "use_by", parse: momentIn(zone, timetext.ParseThrough), into: &t.UseBy, patch: &p.UseBy, nullable: true},
		termOf[domain.Duration]{name: "valid_for", parse: duration, into: &t.ValidFor},
		termOf[string]{name: "group", parse: groupName, into: &t.Group, patch: &p.Group, nullable: true},
		termOf[bool]{name: "waitlist", parse: boolean, into: &t.Waitlist, patch: &p.Waitlist},
		termOf[domain.Time]{name: "draw_at", parse: momentIn(zone, timetext.ParseEnd), into: &t.DrawAt, patch: &p.DrawAt, nullable: true},
	}
}

// termOf says how a body gives one term of type T.
type termOf[T any] struct {
	name  string
	parse parser[T]
	// into is where a creation puts the value, or byDefault if it is absent or null.
	into      *T
	byDefault T
	// patch is where a change puts the value. Without it the term cannot be changed.
	patch **T
	// nullable lets a change put the default back, by null.
	nullable bool
}

// term is a termOf any type.
type term interface {
	describe() (name string, changeable, nullable bool)
	readForCreation(o *object)
	readForChange(o *object)
}

func (t termOf[T]) describe() (name string, changeable, nullable bool) {
	return t.name, t.patch != nil, t.nullable
}

func (t termOf[T]) readForCreation(o *object) {
	*t.into = valueOr(field(o, t.name, t.parse), t.byDefault)
}

func (t termOf[T]) readForChange(o *object) {
	switch {
	case t.patch == nil:
	case o.isNull(t.name):
		*t.patch = &t.byDefault
	default:
		*t.patch = field(o, t.name, t.parse)
	}
}

var (
	changeableFields = termNames(func(changeable, _ bool) bool { return changeable })
	notNullFields    = termNames(func(changeable, nullable bool) bool { return changeable && !nullable })
	fixedFields      = append([]string{"id"}, termNames(func(changeable, _ bool) bool { return !changeable })...)

	creationFields = slices.Concat(changeableFields, fixedFields)
	// changeFields has the fixed ones too, so that they are refused as fixed and not as unknown.
	changeFields = slices.Concat(changeableFields, []string{"reason"}, fixedFields)
)

func termNames(wanted func(changeable, nullable bool) bool) (names []string) {
	for _, t := range termTable(new(domain.Terms), new(domain.Patch), nil) {
		if name, changeable, nullable := t.describe(); wanted(changeable, nullable) {
			names = append(names, name)
		}
	}
	return names
}

// parseVoucher reads the body of a creation. A null field is an absent one. The id is empty if it is absent.
func parseVoucher(o *object, zone *time.Location) (string, *domain.Terms, error) {
	terms := new(domain.Terms)
	for _, t := range termTable(terms, new(domain.Patch), zone) {
		t.readForCreation(o)
	}
	// This default depends on the kind. A body cannot say "unlimited" itself.
	if terms.Kind == domain.Flash && terms.PerUserLimit == domain.Unlimited {
		terms.PerUserLimit = 1
	}
	if terms.DrawAt != 0 {
		terms.Waitlist = valueOr(field(o, "waitlist", boolean), true)
	}
	id := valueOr(field(o, "id", voucherID), "")
	return id, terms, cmp.Or(o.err, terms.Check(), terms.CheckNewDraw())
}

// parsePatch reads the body of a change.
func parsePatch(o *object, zone *time.Location) (*domain.Patch, error) {
	for _, name := range fixedFields {
		if _, given := o.fields[name]; given {
			return nil, invalid("%s cannot be changed once a voucher exists; these can: %s", name, strings.Join(changeableFields, ", "))
		}
	}
	for _, name := range notNullFields {
		if o.isNull(name) {
			return nil, invalid("%s must not be null; leave it out to keep it", name)
		}
	}
	patch := new(domain.Patch)
	for _, t := range termTable(new(domain.Terms), patch, zone) {
		t.readForChange(o)
	}
	patch.Reason = valueOr(field(o, "reason", text), "")
	return patch, o.err
}

// voucherKind takes an empty text for the default.
func voucherKind(name string, raw json.RawMessage) (domain.Kind, error) {
	kind, err := keyword(name, raw)
	return cmp.Or(domain.Kind(kind), domain.Flash), err
}

func currencyCode(name string, raw json.RawMessage) (string, error) {
	code, err := keyword(name, raw)
	return strings.ToUpper(code), err
}

func voucherID(name string, raw json.RawMessage) (string, error) {
	id, err := trimmedID(name, raw)
	return id, cmp.Or(err, domain.CheckVoucherID(name, id))
}

// choice reads a keyword. The default becomes the empty string, which is how domain stores it.
// [domain.Terms.Check] refuses an unknown keyword.
func choice[W ~string](byDefault W) parser[W] {
	return func(name string, raw json.RawMessage) (W, error) {
		word, err := keyword(name, raw)
		if W(word) == byDefault {
			return "", err
		}
		return W(word), err
	}
}

func metadata(name string, raw json.RawMessage) (value domain.Metadata, err error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil || !utf8.Valid(raw) {
		return "", invalid("%s must be an object of strings, in UTF-8", name)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if members[key][0] != '"' {
			return "", invalid("%s must be an object of strings, and %.64q is no string", name, key)
		}
	}
	if countMembers(raw) > len(members) {
		return "", invalid("%s has a key twice", name)
	}
	err = json.Unmarshal(raw, &value)
	return value, cmp.Or(err, checkDecoded(name, raw, string(value)))
}
