package domain

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Format is the lowest stored format in which no older reader can misread the event: that of its
// type, of the newest term that it uses, or of its values.
func (e *Event) Format() int64 {
	format := max(1, e.Type.row().format)
	if e.Terms != nil {
		format = max(format, formatOfFields(reflect.ValueOf(*e.Terms)))
	}
	if format == 1 && (e.Was != "" || e.checkFormat1Values() != nil) {
		return 2
	}
	return format
}

// CheckFormat says whether this version understands the event when it is stored in the given format.
func (e *Event) CheckFormat(format int64) error {
	switch {
	case format < e.Format():
		return fmt.Errorf("format %d does not allow it: %w", format, cmp.Or(e.checkFormat1Values(), errors.New("its type or a term is newer")))
	case format > 1 && e.Terms != nil && e.Terms.UnknownJSON != "":
		// Only format 1 promises that its unknown terms may be ignored.
		return fmt.Errorf("it has the unknown terms %s", e.Terms.UnknownJSON)
	}
	return nil
}

// formatOfFields returns the highest `format` tag among the fields of a struct that are set.
func formatOfFields(fields reflect.Value) int64 {
	format := int64(1)
	for field, value := range fields.Fields() {
		tagged, _ := strconv.ParseInt(field.Tag.Get("format"), 10, 64) // No tag means format 1.
		if !value.IsZero() {
			format = max(format, tagged)
		}
	}
	return format
}

var format1Currency = regexp.MustCompile(`^([A-Z]{3})?$`)

// checkFormat1Values has the limits of format 1. Its first readers skipped an event beyond them and
// gave the version to the next, so they are fixed for good, whatever the limits on input become.
func (e *Event) checkFormat1Values() error {
	const year = 366 * 24 * 3600 * second
	t := e.Terms
	switch {
	case t == nil && (len(e.UserID) > 128 || len(e.IdempotencyKey) > 255 || len(e.Reference) > 255):
		return errors.New("user_id, idempotency_key or reference is too long")
	case t == nil:
		return nil
	case strings.TrimSpace(t.Title) == "":
		return errors.New("title is blank")
	case !format1Currency.MatchString(t.Currency):
		return errors.New("currency is no three-letter code")
	case t.EndsAt != 0 && t.EndsAt <= t.BeginsAt:
		return errors.New("ends_at is not after begins_at")
	case t.PayWithin != 0 && (t.PayWithin < second || t.PayWithin > year):
		return errors.New("pay_within is out of range")
	}
	return cmp.Or(
		checkLength("shop_id", t.ShopID, 128), checkLength("title", t.Title, 500), checkLength("subtitle", t.Subtitle, 2000),
		checkLength("rules", t.Rules, 20000), checkLength("reason", e.Reason, 500),
	)
}
