package domain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// Visibility says who finds a voucher. It is empty for a public one.
type Visibility string

// The visibilities of a voucher that is not public.
const (
	// Unlisted is left out of the public list.
	Unlisted Visibility = "unlisted"
	// Hidden does not exist for the public and is not on sale. Its orders work as before.
	Hidden Visibility = "hidden"
)

// Price is whose voucher an order is for, and what it costs. It cannot change once there is an order.
type Price struct {
	ShopID   string `json:"shop_id"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// Price returns the price that every order of the voucher has.
func (t *Terms) Price() Price {
	return Price{ShopID: t.ShopID, Amount: t.PayValue, Currency: t.Currency}
}

// changesPrice says whether the terms differ in a field that cannot change after the first order.
func (t *Terms) changesPrice(before *Terms) bool {
	return t.Price() != before.Price() || t.ActualValue != before.ActualValue || t.PayWithin != before.PayWithin
}

const maxMetadataBytes = 4 << 10

// Metadata is the shop's own object of strings. It is kept as JSON, so that terms stay comparable,
// and is empty for an object without members.
type Metadata string

// MarshalJSON writes the object.
func (m Metadata) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(m, "{}")), nil }

// UnmarshalJSON sorts the members and drops white space, so that equal objects have equal text.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	var members map[string]string
	if err := json.Unmarshal(data, &members); err != nil || len(members) == 0 {
		*m = ""
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(members)
	*m = Metadata(bytes.TrimSpace(text.Bytes()))
	return err
}

func (m Metadata) checkLimits() error {
	if len(m) > maxMetadataBytes {
		return Errorf(ErrInvalid, "metadata must be at most %d bytes long as compact JSON, and has %d", maxMetadataBytes, len(m))
	}
	var members map[string]string
	if m != "" && json.Unmarshal([]byte(m), &members) != nil {
		return Errorf(ErrInvalid, "metadata must be an object of strings")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := cmp.Or(checkCharacters("metadata", name, oneLine), checkCharacters("metadata", members[name], manyLines)); err != nil {
			return err
		}
	}
	return nil
}
