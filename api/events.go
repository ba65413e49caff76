package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/internal/eventjson"
)

func (s *server) listEvents(c *call) error {
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	listing, err := c.readListing(eventCursor, "after")
	if err != nil {
		return err
	}
	var after int64
	if text := strings.TrimSpace(listing.filters["after"]); text != "" {
		version, err := strconv.ParseUint(text, 10, 62)
		if err != nil {
			return invalid("after must be a version: a whole number, 0 or more")
		}
		after = int64(version)
	}
	if seen, err := domain.ParseID(listing.cursor); err == nil {
		after = int64(seen)
	}
	exists := false
	events, err := readFromStore(c, eventLog, func(ctx context.Context) (events []json.RawMessage, err error) {
		events, exists, err = s.History.Events(ctx, voucherID, after, listing.pageSize()+1)
		return events, err
	})
	if err == nil && !exists {
		err = refusal(voucherID, &domain.Answer{Outcome: domain.VoucherNotFound}, nil)
	}
	if err != nil {
		return err
	}
	return sendPage(c, listing, events, func(last int) string { return versionOf(events[last]) })
}

// versionOf reads the version of a stored event. Counting would not do, since a repair skips some.
func versionOf(event json.RawMessage) string {
	return strconv.FormatInt(eventjson.DecodeName(event).Version, 10)
}

func (s *server) listOrderEvents(c *call) error {
	order, err := s.executeOnOrder(c, domain.ReadOrder, "")
	if err != nil {
		return err
	}
	events, err := readFromStore(c, eventLog, func(ctx context.Context) ([]json.RawMessage, error) { return s.History.EventsOf(ctx, order) })
	if err != nil {
		return err
	}
	return sendJSON(c, http.StatusOK, page[json.RawMessage]{Items: append([]json.RawMessage{}, events...)})
}
