package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/feed"
	"voucherd/internal/timetext"
)

// longestWait leaves time for one more read before the server's write timeout.
const longestWait = 15 * time.Second

// feedReader reads all vouchers' events in the log's order.
type feedReader interface {
	Read(ctx context.Context, query feed.Query) (feed.Page, error)
}

var feedCursor = cursorKind{"f:", feed.IsCursor}

func (s *server) readFeed(c *call) error {
	query, err := s.feedQuery(c)
	if err != nil {
		return err
	}
	if s.Feed == nil {
		return &problem{code: codeUnavailable, detail: "this instance has no feed"}
	}
	page, err := s.Feed.Read(c.r.Context(), query)
	switch {
	case errors.Is(err, feed.ErrExpired):
		return &problem{code: codeCursorExpired, detail: "the cursor is of another log, as after a restore or a change of broker: " +
			"ask again with since, from a little before the last event that you have"}
	case err != nil:
		return &problem{code: codeUnavailable, detail: eventLog + " is not available", cause: err}
	}
	c.w.Header()["Content-Type"] = jsonType
	c.keepPrivate()
	_, _ = io.WriteString(c.w, `{"items":[`) // A client that has gone needs no answer.
	for i, event := range page.Events {
		if i > 0 {
			_, _ = io.WriteString(c.w, ",")
		}
		_, _ = c.w.Write(event)
	}
	fmt.Fprintf(c.w, "],\"next\":%q}\n", feedCursor.after(page.Next))
	return nil
}

func (s *server) feedQuery(c *call) (feed.Query, error) {
	listing, err := c.readListing(feedCursor, "since", "types", "wait")
	if err != nil {
		return feed.Query{}, err
	}
	since, sinceErr := listing.moment("since", s.Timezone)
	types, typesErr := domain.ParseEventTypes("types", listing.filters["types"])
	wait, waitErr := parseWait(listing.filters["wait"])
	return feed.Query{Cursor: listing.cursor, Since: since, Types: types, Limit: listing.pageSize(), Wait: wait}, cmp.Or(sinceErr, typesErr, waitErr)
}

func parseWait(text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); text == "" || text == "0" {
		return 0, nil
	}
	wait, err := timetext.ParseSpan(text)
	if err != nil || wait < 0 || wait > longestWait {
		return 0, invalid(`wait must be a span with a unit, such as "10s", and at most %s`, longestWait)
	}
	return wait, nil
}
