package rig

import (
	"fmt"
	"time"

	"voucherd/domain"
)

// DrawSoon moves a draw that has not come to just ahead, and fails the test if it cannot.
func (c *Client) DrawSoon(voucherID string) {
	c.t.Helper()
	for lead := 200 * time.Millisecond; ; lead *= 2 {
		reply := Retry(func() Reply {
			return c.Patch(voucherID, fmt.Sprintf(`{"draw_at":%q}`, domain.TimeOf(time.Now().Add(lead))))
		})
		switch outcome := reply.Outcome(); {
		case outcome == "200", outcome == "draw_has_come": // An undecided try has moved it.
			return
		case outcome != "invalid_request" || lead > time.Minute: // Else the time had passed on arrival.
			c.t.Fatalf("move the draw of %s: %s", voucherID, reply)
		}
	}
}
