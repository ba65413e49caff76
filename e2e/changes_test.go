package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"voucherd/internal/testkit/rig"
)

func (s shop) patchIf(id, etag, body string) rig.Reply {
	return s.send(rig.Request{Method: http.MethodPatch, Path: "/v1/vouchers/" + id, Key: rig.AdminKey, Body: body, Header: map[string]string{"If-Match": etag}})
}

func changes(t *testing.T, p pair) {
	etag := p.a.flash("changes", 2).Header.Get("ETag")
	p.b.win(t, "changes", "alice")
	p.b.win(t, "changes", "bob")
	read := p.b.voucher("changes")
	rig.Equal(t, "the ETag after orders", read.Header.Get("ETag"), etag)
	rig.Equal(t, "Cache-Control", read.Header.Get("Cache-Control"), "public, max-age=1")

	p.a.patch("changes", `{"stock":1}`).Want(t, "stock_below_sold")
	p.a.patch("changes", `{"stock":3,"paused":true,"title":"90 for 80","reason":"wrong price"}`).Want(t, "200")
	p.b.buy("changes", "carol").Want(t, "paused")
	rig.Equal(t, "title", p.b.voucher("changes").Get("title"), "90 for 80")
	p.b.patchIf("changes", etag, `{"paused":false}`).Want(t, "version_mismatch")
	p.b.patchIf("changes", "*", `{"paused":false}`).Want(t, "200")
	p.a.win(t, "changes", "carol")
	p.a.buy("changes", "dave").Want(t, "sold_out")

	p.a.patch("changes", `{"paused":false}`).Want(t, "200")
	events := p.Events("changes")
	if len(events) != 6 || events[3].Reason != "wrong price" || events[3].Remaining != 1 {
		t.Errorf("want six events, the fourth with its reason: %+v", events)
	}
}

func racingChanges(t *testing.T, p pair) {
	etag := p.a.flash("contested", 1).Header.Get("ETag")
	replies := rig.AtOnce(10, func(n int) rig.Reply {
		return p.either(n).patchIf("contested", etag, fmt.Sprintf(`{"stock":%d}`, 10+n))
	})
	events := p.Events("contested")
	if len(events) != 2 {
		t.Fatalf("want one change, got %+v", events)
	}
	for n, reply := range replies {
		// The winner too gets a mismatch if it had to send its change again.
		if int(events[1].Terms.Stock) != 10+n || reply.Status != http.StatusOK {
			reply.Want(t, "version_mismatch")
		}
	}

	current := p.b.voucher("contested").Header.Get("ETag")
	p.a.patchIf("contested", "W/"+current, `{"rules":"r"}`)
	rig.Equal(t, "rules after a change with the current ETag", p.b.voucher("contested").Get("rules"), "r")

	bodies := []string{`{"title":"x"}`, `{"subtitle":"y"}`, `{"rules":"z"}`}
	wantOutcomes(t, rig.AtOnce(3, func(n int) rig.Reply { return p.either(n).patch("contested", bodies[n]) }), map[string]int{"200": 3})
	read := p.a.voucher("contested")
	rig.Equal(t, "changes without If-Match all hold", read.Get("title")+read.Get("subtitle")+read.Get("rules"), "xyz")
}
