package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/internal/eventjson"
)

// eventPage is a page of events that is sent whole.
type eventPage struct {
	Items []json.RawMessage `json:"items"`
	Next  *string           `json:"next"`
}

func (s *server) listEvents(c *call) error {
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	listing, err := c.readEventListing()
	if err != nil {
		return err
	}
	if err := s.refuseOtherShop(c, voucherID); err != nil {
		return err
	}
	events := source[json.RawMessage]{
		store: eventLog, slots: s.readSlots.events, maxRows: eventRows, keyOf: versionOf,
		read: func(ctx context.Context, after string, limit int) ([]json.RawMessage, error) {
			version, _ := strconv.ParseInt(after, 10, 64) // Zero at the start.
			events, exists, err := s.History.Events(ctx, voucherID, version, limit)
			if err == nil && !exists {
				err = voucherNotFound(voucherID)
			}
			return events, err
		},
	}
	return sendPage(c, listing, events, c.encodeEvent)
}

// readEventListing takes the parameter after as the cursor of the first page.
func (c *call) readEventListing() (*listing, error) {
	listing, err := c.readListing(eventCursor, "after")
	if err != nil {
		return nil, err
	}
	if text := strings.TrimSpace(listing.filters["after"]); text != "" {
		if _, err := strconv.ParseUint(text, 10, 62); err != nil {
			return nil, invalid("after must be a version: a whole number, 0 or more")
		}
		listing.cursor = cmp.Or(listing.cursor, text)
	}
	return listing, nil
}

func (s *server) refuseOtherShop(c *call, voucherID string) error {
	if c.caller.shopID == "" {
		return nil
	}
	view, err := s.view(voucherID)
	if err != nil {
		return err
	}
	return c.refuseOtherShopOf(view.Voucher)
}

func (c *call) refuseOtherShopOf(voucher *domain.Voucher) error {
	if outcome := voucher.RefusalForShop(c.caller.shopID); outcome != "" {
		return refusal(voucher.ID, &domain.Answer{Outcome: outcome}, nil)
	}
	return nil
}

// encodeEvent gives the event as it is stored, but without its code if the caller may not see that.
func (c *call) encodeEvent(event *json.RawMessage) ([]byte, error) {
	if maySeeCodes.admits(c.caller) {
		return json.Marshal(event)
	}
	return withoutCode(*event)
}

func withoutCode(object json.RawMessage) (encoded json.RawMessage, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, err
	}
	delete(members, "code")
	if restatement, has := members["restatement"]; has {
		if members["restatement"], err = withoutCode(restatement); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}

// versionOf reads the version of a stored event. Counting would not do, since a repair skips some.
func versionOf(event *json.RawMessage) string {
	return strconv.FormatInt(eventjson.DecodeName(*event).Version, 10)
}

func (s *server) listOrderEvents(c *call) error {
	order, err := s.executeOnOrder(c, c.caller.command(domain.ReadOrder))
	if err != nil {
		return err
	}
	events, err := readFromStore(c, eventLog, func(ctx context.Context) ([]json.RawMessage, error) { return s.History.EventsOf(ctx, order) })
	if err != nil {
		return err
	}
	for i := range events {
		if events[i], err = c.encodeEvent(&events[i]); err != nil {
			return err
		}
	}
	return sendJSON(c, http.StatusOK, eventPage{Items: append([]json.RawMessage{}, events...)})
}
