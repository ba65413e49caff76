package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
)

// changeFinder is a [History] that can also pick out the events which set a voucher's terms.
type changeFinder interface {
	// Changes searches the versions after one and up to another. If it stops early, goOnAfter is where, and else zero.
	Changes(ctx context.Context, voucherID string, after, through int64) (changes []json.RawMessage, goOnAfter int64, err error)
}

func (s *server) listChanges(c *call) error {
	finder, canFind := s.History.(changeFinder)
	if !canFind {
		return &problem{code: codeNotFound, detail: "this server does not list changes; read the voucher's events"}
	}
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	listing, err := c.readEventListing()
	if err != nil {
		return err
	}
	view, err := s.view(voucherID)
	if err != nil {
		return err
	}
	if err := c.refuseOtherShopOf(view.Voucher); err != nil {
		return err
	}
	after, _ := strconv.ParseInt(listing.cursor, 10, 64) // Zero at the start.
	page, err := readFromStore(c, eventLog, func(ctx context.Context) (eventPage, error) {
		if err := s.readSlots.events.Acquire(ctx, 1); err != nil {
			return eventPage{}, err
		}
		defer s.readSlots.events.Release(1)
		changes, goOnAfter, err := finder.Changes(ctx, voucherID, after, view.Voucher.TermsVersion)
		return newChangePage(changes, goOnAfter, listing.pageSize()), err
	})
	if err != nil {
		return err
	}
	return sendJSON(c, http.StatusOK, page)
}

func newChangePage(changes []json.RawMessage, goOnAfter int64, limit int) eventPage {
	page := eventPage{Items: append([]json.RawMessage{}, changes[:min(limit, len(changes))]...)}
	switch {
	case len(changes) > limit:
		page.Next = new(eventCursor.after(versionOf(&changes[limit-1])))
	case goOnAfter != 0:
		page.Next = new(eventCursor.after(strconv.FormatInt(goOnAfter, 10)))
	}
	return page
}
