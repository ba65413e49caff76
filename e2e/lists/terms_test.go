package lists

import (
	"net/http"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func refusesBadTerms(t *testing.T, s shop) {
	const (
		stocked = `"stock":1,"pay_within":"1h",`
		later   = `"draw_at":"2120-12-25T02:00:00Z"`
	)
	for terms, parts := range map[string][]string{
		stocked + `"draw_at":"2020-12-25T02:00:00Z"`:            {"draw_at", "has passed"},
		stocked + later + `,"ends_at":"2120-12-25T02:00:00Z"`:   {"draw_at", "ends_at"},
		stocked + later + `,"ends_at":"2120-12-24T02:00:00Z"`:   {"draw_at", "ends_at"},
		stocked + later + `,"use_by":"2120-12-25T02:00:00Z"`:    {"draw_at", "use_by"},
		stocked + later + `,"begins_at":"2120-12-25T02:00:00Z"`: {"draw_at", "begins_at"},
		stocked + later + `,"waitlist":false`:                   {"draw_at", "waitlist"},
		`"stock":1,` + later:                                    {"draw_at", "pay_within"},
		`"stock":1,"waitlist":true`:                             {"waitlist", "pay_within"},
		`"kind":"ordinary","pay_within":"1h",` + later:          {"draw_at", "stock"},
		`"kind":"ordinary","pay_within":"1h","waitlist":true`:   {"waitlist", "stock"},
		`"stock":0,"pay_within":"1h",` + later:                  {"draw_at", "stock"},
		`"pay_within":"1h",` + later:                            {"stock"},
		stocked + `"draw_at":"soon"`:                            {"draw_at"},
		stocked + `"draw_at":"2120-12-25 10:00"`:                {"draw_at", "offset"},
		stocked + `"draw_at":"2120-12-25"`:                      {"draw_at", "a date alone"},
		stocked + `"draw_at":4764537600`:                        {"draw_at"},
		stocked + `"waitlist":"maybe"`:                          {"waitlist"},
		stocked + `"group":["gold","silver"]`:                   {"group"},
		stocked + `"group":"gold\tsilver"`:                      {"group"},
		stocked + `"group":"  "`:                                {"group"},
		stocked + `"group":"` + strings.Repeat("x", 256) + `"`:  {"group", "255"},
		stocked + later + `,"beacon":{"chain":"mine"}`:          {"beacon"},
	} {
		wantInvalid(t, s.send(rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: `{"title":"t",` + terms + `}`}), parts...)
	}
}

func readsLooseTerms(t *testing.T, s shop) {
	read := func(terms string) rig.Reply { return s.send(rig.Request{Path: s.create(1, terms).path()}) }
	rig.WantFields(t, read(`"pay_within":"1h","draw_at":"2120/12/25 10:00 GMT+8","group":" gold "`),
		"draw_at", "2120-12-25T02:00:00Z", "waitlist", "true", "group", "gold", "beacon", "")
	rig.WantFields(t, read(`"pay_within":"1h","waitlist":"TRUE","group":42`), "waitlist", "true", "group", "42")
	rig.WantFields(t, read(`"waitlist":null,"draw_at":null,"group":null`), "waitlist", "false", "draw_at", "null", "group", "null", "waiting", "0")
}

func guardsChanges(t *testing.T, shop shop) {
	const addDraw = `{"draw_at":"2120-12-25T02:00:00Z"}`

	plain := shop.create(1, `"paused":false`)
	wantInvalid(t, plain.patch(`{"waitlist":true}`), "waitlist", "pay_within")
	wantInvalid(t, plain.patch(addDraw), "draw_at", "pay_within")
	plain.change(`{"pay_within":"1h"}`)
	wantInvalid(t, plain.patch(`{"draw_at":"2020-12-25T02:00:00Z"}`), "draw_at", "has passed")
	plain.step(plain.buy("ann").Want(t, "201").Get("id"), "cancel")
	plain.patch(addDraw).Want(t, "has_orders")

	list := shop.create(0, withList)
	list.join("ann")
	list.patch(`{"waitlist":false}`).Want(t, "has_entries")
	wantInvalid(t, list.patch(`{"pay_within":null}`), "pay_within")
	wantInvalid(t, list.patch(`{"waitlist":null}`), "waitlist")
	list.leave("ann").Want(t, "200")
	wantInvalid(t, list.patch(addDraw), "draw_at", "stock")
	list.change(`{"stock":1}`)
	list.patch(addDraw).Want(t, "has_entries")
	list.change(`{"waitlist":false}`)
	list.enter("ann").Want(t, "no_waitlist")

	draw := shop.create(1, `"pay_within":"1h"`)
	rig.WantFields(t, draw.change(addDraw), "waitlist", "true")
	draw.buy("ann").Want(t, "draw_only")
	draw.join("ann")
	rig.WantFields(t, draw.change(`{"draw_at":"2121-12-25T02:00:00Z"}`), "draw_at", "2121-12-25T02:00:00Z", "waiting", "1")
	wantInvalid(t, draw.patch(`{"draw_at":"2020-12-25T02:00:00Z"}`), "draw_at", "has passed")
	wantInvalid(t, draw.patch(`{"ends_at":"2121-12-25T02:00:00Z"}`), "draw_at", "ends_at")
	wantInvalid(t, draw.patch(`{"waitlist":false}`), "waitlist", "draw_at")
	draw.patch(`{"draw_at":null}`).Want(t, "has_entries")
	draw.leave("ann").Want(t, "200")
	rig.WantFields(t, draw.change(`{"draw_at":null}`), "draw_at", "null", "waitlist", "true")
	draw.buy("ann").Want(t, "201")
}
