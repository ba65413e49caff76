package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/timetext"
)

var (
	changeableFields = []string{"title", "subtitle", "rules", "stock", "begins_at", "ends_at", "paused"}
	fixedFields      = []string{"id", "kind", "shop_id", "pay_value", "actual_value", "currency", "per_user_limit", "pay_within"}
)

// parseVoucher reads the body of a creation. A null field is an absent one.
func parseVoucher(o *object, zone *time.Location) (string, *domain.Terms, error) {
	kind := domain.Kind(cmp.Or(valueOr(field(o, "kind", keyword), ""), string(domain.Flash)))
	limit := domain.Unlimited
	if kind == domain.Flash {
		limit = 1
	}
	terms := &domain.Terms{
		Kind:         kind,
		ShopID:       valueOr(field(o, "shop_id", trimmedID), ""),
		Title:        valueOr(field(o, "title", text), ""),
		Subtitle:     valueOr(field(o, "subtitle", text), ""),
		Rules:        valueOr(field(o, "rules", text), ""),
		PayValue:     valueOr(field(o, "pay_value", whole[int64]), 0),
		ActualValue:  valueOr(field(o, "actual_value", whole[int64]), 0),
		Currency:     strings.ToUpper(valueOr(field(o, "currency", keyword), "")),
		Stock:        valueOr(field(o, "stock", whole[domain.Count]), domain.Unlimited),
		PerUserLimit: valueOr(field(o, "per_user_limit", whole[domain.Count]), limit),
		BeginsAt:     valueOr(field(o, "begins_at", momentIn(zone)), 0),
		EndsAt:       valueOr(field(o, "ends_at", momentIn(zone)), 0),
		PayWithin:    valueOr(field(o, "pay_within", duration), 0),
		Paused:       valueOr(field(o, "paused", boolean), false),
	}
	id := valueOr(field(o, "id", trimmedID), strings.ToLower(rand.Text()[:16]))
	return id, terms, cmp.Or(o.err, domain.CheckVoucherID("id", id), terms.Check())
}

func trimmedID(name string, raw json.RawMessage) (string, error) {
	id, err := textOrDigits(name, raw)
	return strings.TrimSpace(id), err
}

// parsePatch reads the body of a change. Null empties a field that may be empty.
func parsePatch(o *object, zone *time.Location) (*domain.Patch, error) {
	for _, name := range fixedFields {
		if _, given := o.fields[name]; given {
			return nil, invalid("%s cannot be changed once a voucher exists; these can: %s", name, strings.Join(changeableFields, ", "))
		}
	}
	for _, name := range []string{"title", "stock", "paused"} {
		if o.isNull(name) {
			return nil, invalid("%s must not be null; leave it out to keep it", name)
		}
	}
	patch := &domain.Patch{
		Title:    field(o, "title", text),
		Subtitle: clearable(o, "subtitle", text),
		Rules:    clearable(o, "rules", text),
		Stock:    field(o, "stock", whole[domain.Count]),
		BeginsAt: clearable(o, "begins_at", momentIn(zone)),
		EndsAt:   clearable(o, "ends_at", momentIn(zone)),
		Paused:   field(o, "paused", boolean),
		Reason:   valueOr(field(o, "reason", text), ""),
	}
	return patch, o.err
}

func clearable[T any](o *object, name string, parse func(string, json.RawMessage) (T, error)) *T {
	if o.isNull(name) {
		return new(T)
	}
	return field(o, name, parse)
}

func momentIn(zone *time.Location) func(string, json.RawMessage) (domain.Time, error) {
	return func(name string, raw json.RawMessage) (domain.Time, error) {
		value, err := text(name, raw)
		if err != nil {
			return 0, invalid(`%s must be a string such as "2026-12-25T10:00:00+08:00"`, name)
		}
		if strings.TrimSpace(value) == "" {
			return 0, nil
		}
		moment, err := timetext.Parse(value, zone)
		switch {
		case errors.Is(err, timetext.ErrNoOffset):
			return 0, invalid("%s %q is refused: %v; add one such as +08:00 or Z, or start voucherd with --timezone", name, value, err)
		case err != nil:
			return 0, invalid("%s %.60q is refused: %v", name, value, err)
		case domain.TimeOf(moment) == 0:
			return 1, nil // Zero would mean "not set".
		}
		return domain.TimeOf(moment), nil
	}
}

func etagOf(voucher *domain.Voucher) string {
	return `"` + strconv.FormatInt(voucher.TermsVersion, 10) + `"`
}

// parseIfMatch returns nil if any terms will do. It takes a tag that a proxy has weakened, or whose
// quotes a shell has eaten. One that was never ours matches nothing.
func parseIfMatch(values []string) []int64 {
	header := strings.TrimSpace(strings.Join(values, ","))
	if len(values) == 0 || header == "*" {
		return nil
	}
	versions := []int64{}
	for tag := range strings.SplitSeq(header, ",") {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}
