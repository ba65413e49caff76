package domain

import (
	"cmp"
	"regexp"
	"strings"
)

// Kind tells a voucher with a stock from one without.
type Kind string

// The kinds of voucher.
const (
	Flash    Kind = "flash"
	Ordinary Kind = "ordinary"
)

const (
	// maxCount stays within the 14 digits that Lua prints.
	maxCount = 1_000_000_000_000
	// maxExact is the largest whole number that JavaScript and Lua read exactly.
	maxExact = 1<<53 - 1

	minPayWithin Duration = second
	maxPayWithin Duration = 366 * 24 * 3600 * second
)

var errPayWithin = Errorf(ErrInvalid, "pay_within must be from %s to %s", minPayWithin, maxPayWithin)

var currencyCode = regexp.MustCompile(`^([A-Z]{3})?$`)

// Terms are what the shop offers. The JSON names are part of the stored event format.
//
// A new term is tagged omitzero. If a reader that ignored it would sell wrongly, it is also tagged
// with the format that brings it, such as format:"2". See [Event.Format].
type Terms struct {
	Kind         Kind     `json:"kind"`
	ShopID       string   `json:"shop_id"`
	Title        string   `json:"title"`
	Subtitle     string   `json:"subtitle"`
	Rules        string   `json:"rules"`
	PayValue     int64    `json:"pay_value"`
	ActualValue  int64    `json:"actual_value"`
	Currency     string   `json:"currency"`
	Stock        Count    `json:"stock"`
	PerUserLimit Count    `json:"per_user_limit"`
	BeginsAt     Time     `json:"begins_at"`
	EndsAt       Time     `json:"ends_at"`
	PayWithin    Duration `json:"pay_within"`
	Paused       bool     `json:"paused"`

	Metadata   Metadata   `json:"metadata,omitzero" format:"2"`
	Visibility Visibility `json:"visibility,omitzero" format:"2"`
	Codes      CodeSource `json:"codes,omitzero" format:"2"`
	Payment    Payment    `json:"payment,omitzero" format:"2"`
	UseFrom    Time       `json:"use_from,omitzero" format:"2"`
	UseBy      Time       `json:"use_by,omitzero" format:"2"`
	ValidFor   Duration   `json:"valid_for,omitzero" format:"2"`
	// VoidedBy is who has voided the sale. Until it is resumed, its unpaid orders can only be cancelled.
	VoidedBy Actor `json:"voided_by,omitzero" format:"2"`

	// Group, unless empty, is the group that a buyer must be in.
	Group    string `json:"group,omitzero" format:"2"`
	Waitlist bool   `json:"waitlist,omitzero" format:"2"`
	// DrawAt, if set, needs Waitlist. Beacon is fixed with it.
	DrawAt Time   `json:"draw_at,omitzero" format:"2"`
	Beacon Beacon `json:"beacon,omitzero" format:"2"`

	// UnknownJSON is an object of the terms that a later release has stored, or empty. A change of
	// other terms carries it along.
	UnknownJSON string `json:"-"`
}

// Known returns the terms without UnknownJSON.
func (t Terms) Known() Terms {
	t.UnknownJSON = ""
	return t
}

// Check judges input. It returns an ErrInvalid that names the first field at fault.
func (t *Terms) Check() error {
	return cmp.Or(t.checkTextLimits(), t.checkStored(), t.checkTimeLimits(), t.checkValidityLimits(), t.checkListLimits(), t.Metadata.checkLimits())
}

// checkStored has only the rules that terms must meet to be stored and used in a sale. They apply to every event
// ever written, so they must never become stricter.
func (t *Terms) checkStored() error {
	return cmp.Or(t.checkCharacters(), t.checkAmounts(), t.checkTimes(), t.checkChoices(), t.Beacon.checkStored())
}

func (t *Terms) checkTextLimits() error {
	if strings.TrimSpace(t.Title) == "" {
		return Errorf(ErrInvalid, "title is required and must not be blank")
	}
	if !currencyCode.MatchString(t.Currency) {
		return Errorf(ErrInvalid, `currency must be a three-letter code such as "CNY"`)
	}
	return cmp.Or(
		checkLength("shop_id", t.ShopID, maxShopIDLength),
		checkLength("title", t.Title, 500),
		checkLength("subtitle", t.Subtitle, 2000),
		checkLength("rules", t.Rules, 20000),
		checkLength("group", t.Group, maxGroupLength),
	)
}

func (t *Terms) checkCharacters() error {
	return cmp.Or(
		checkCharacters("shop_id", t.ShopID, oneLine),
		checkCharacters("title", t.Title, manyLines),
		checkCharacters("subtitle", t.Subtitle, manyLines),
		checkCharacters("rules", t.Rules, manyLines),
		checkCharacters("currency", t.Currency, oneLine),
		checkCharacters("voided_by", string(t.VoidedBy), oneLine),
		checkCharacters("group", t.Group, oneLine),
	)
}

func (t *Terms) checkChoices() error {
	switch {
	case t.Visibility != "" && t.Visibility != Unlisted && t.Visibility != Hidden:
		return Errorf(ErrInvalid, `visibility must be "public", %q or %q`, Unlisted, Hidden)
	case t.Codes != "" && t.Codes != GeneratedCodes:
		return Errorf(ErrInvalid, `codes must be %q or "none"`, GeneratedCodes)
	case t.Payment != "" && t.Payment != NoPayment:
		return Errorf(ErrInvalid, `payment must be "required" or %q`, NoPayment)
	}
	return nil
}

func (t *Terms) checkAmounts() error {
	switch {
	case t.Kind != Flash && t.Kind != Ordinary:
		return Errorf(ErrInvalid, "kind must be %q or %q", Flash, Ordinary)
	case t.Kind == Ordinary && t.Stock != Unlimited:
		return Errorf(ErrInvalid, "stock does not apply to a voucher of kind %q", Ordinary)
	case t.Kind == Flash && t.Stock == Unlimited:
		return Errorf(ErrInvalid, "stock is required for a voucher of kind %q", Flash)
	case t.Kind == Flash && (t.Stock < 0 || t.Stock > maxCount):
		return Errorf(ErrInvalid, "stock must be a whole number from 0 to %d", maxCount)
	case t.PerUserLimit != Unlimited && (t.PerUserLimit < 1 || t.PerUserLimit > maxCount):
		return Errorf(ErrInvalid, "per_user_limit must be a whole number from 1 to %d", maxCount)
	case t.PayValue < 0 || t.PayValue > maxExact:
		return Errorf(ErrInvalid, "pay_value must be a whole number of minor units from 0 to %d", maxExact)
	case t.ActualValue < 0 || t.ActualValue > maxExact:
		return Errorf(ErrInvalid, "actual_value must be a whole number of minor units from 0 to %d", maxExact)
	}
	return nil
}

func (t *Terms) checkTimes() error {
	switch {
	case !t.BeginsAt.inRange():
		return Errorf(ErrInvalid, "begins_at must lie in the years 1970 to 9999")
	case !t.EndsAt.inRange():
		return Errorf(ErrInvalid, "ends_at must lie in the years 1970 to 9999")
	case !t.UseFrom.inRange():
		return Errorf(ErrInvalid, "use_from must lie in the years 1970 to 9999")
	case !t.UseBy.inRange():
		return Errorf(ErrInvalid, "use_by must lie in the years 1970 to 9999")
	case !t.DrawAt.inRange():
		return Errorf(ErrInvalid, "draw_at must lie in the years 1970 to 9999")
	case !Time(t.ValidFor).inRange():
		return errValidFor
	case !Time(t.PayWithin).inRange():
		return errPayWithin
	}
	return nil
}

func (t *Terms) checkTimeLimits() error {
	switch {
	case t.EndsAt != 0 && t.EndsAt <= t.BeginsAt:
		return Errorf(ErrInvalid, "ends_at (%s) must be after begins_at (%s)", t.EndsAt, t.BeginsAt)
	case t.PayWithin != 0 && (t.PayWithin < minPayWithin || t.PayWithin > maxPayWithin):
		return errPayWithin
	}
	return nil
}
