package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func pause(b *browser.Tab, press func()) {
	b.T.Helper()
	insist(b, "the pause", press, func() bool { return b.Text(status) == "Paused" && b.Count("[aria-busy]") == 0 })
}

func (s *shop) watchesItSellOut(t *testing.T, b *browser.Tab) {
	// The rate shows only until the next report, so the page itself keeps watch.
	browser.Eval[bool](b, `() => {
		new MutationObserver(() => {
			window.sawRate ||= Number(document.querySelector('[data-figure="Orders a second"] b')?.textContent) > 0;
		}).observe(document.body, {childList: true, subtree: true});
		return true;
	}`)
	b.See(`[data-figure="Orders a second"]`, "second 0 ")
	first := s.order(t, "dinner", formulaUser, "201").Get("id")
	for _, step := range []string{"pay", "redeem"} {
		rig.Retry(func() rig.Reply { return s.api.Step("dinner", first, step, "<b>"+step+"</b>") }).Want(t, "200")
	}
	for i := range 39 {
		if s.order(t, "dinner", fmt.Sprint("buyer-", i), "201"); i == 23 {
			b.See(stockLeft, "15 of 40")
			b.See(stores, "Remaining 15 15 15")
		}
	}
	for i := range 3 {
		s.order(t, "dinner", fmt.Sprint("late-", i), "sold_out")
	}

	b.See(status, "Sold out")
	b.See(stockLeft, "left 0 of 40")
	b.See(stores, "In agreement", "Version 43 43 43", "Remaining 0 0 0", "Orders 40 – 40")
	b.See(`[data-figure="Projector lag"]`, "lag 0 ")
	// A retried order may have been refused twice.
	counted := rig.Retry(func() rig.Reply { return s.api.Do(rig.Request{Path: "/v1/vouchers/dinner/status", Key: rig.AdminKey}) })
	var refusals map[string]int
	if rig.Check(t, json.Unmarshal([]byte(counted.Get("refusals")), &refusals)); refusals["sold_out"] < 3 {
		t.Fatalf("the refusals are %v", refusals)
	}
	b.See(`[aria-label="Refusals"]`, fmt.Sprintf("Sold out 0 %d ", refusals["sold_out"]))
	if !browser.Eval[bool](b, `() => window.sawRate`) {
		t.Error("the orders a second never rose above 0")
	}
	// The history does not begin when the page is opened.
	b.Open("/console/#/vouchers/dinner")
	b.AwaitCount(`.chart[aria-label*="40 ordered, 1 paid and 1 redeemed"]`, 1)
	testkit.Eventually(t, "the chart to have a blue line for the orders", func() bool {
		return browser.Eval[bool](b, `() => {
		const canvas = document.querySelector('.chart canvas');
		const plot = canvas.getContext('2d').getImageData(50, 0, canvas.width - 100, canvas.height - 40).data;
		return plot.some((blue, i) => i % 4 === 2 && plot[i + 1] > 200 && blue > plot[i - 2] + 100);
	}`)
	})
	b.See(stores, "In agreement")
	b.Review("sold-out")
}

func (s *shop) pausesAndRestocks(t *testing.T, b *browser.Tab) {
	b.Fill("pause_reason", "counting the tables")
	pause(b, func() { b.Click("Pause sale") })
	s.order(t, "dinner", "hopeful", "paused")
	s.wantReason(t, "dinner", "counting the tables")

	b.Click("Restock")
	b.Fill("stock", "39")
	saveInVain(b, "Restock", "must not be below the 40 units sold")
	b.Fill("stock", "50", "reason", "ten more tables")
	b.See("dialog", "leaves 10 to sell")
	b.Review("restock")
	save(b, "Restock")
	b.See(stockLeft, "10 of 50")
	s.wantReason(t, "dinner", "ten more tables")

	b.Click("Resume sale")
	save(b, "Resume sale")
	b.See(status, "Open")
	s.order(t, "dinner", "hopeful", "201")
	b.See(stockLeft, "9 of 50")

	// As when a first attempt took effect and its answer was lost.
	b.Click("Restock")
	b.Fill("stock", "60")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"stock":60}`) }).Want(t, "200")
	save(b, "Restock")
	b.See(stockLeft, "19 of 60")
}

func (s *shop) reschedules(t *testing.T, b *browser.Tab) {
	const begins = "2020-12-25T02:00:00.123456Z"
	b.Click("Reschedule")
	b.Fill("ends_at", "2099-01-01T07:30")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"subtitle":"Any evening","begins_at":"`+begins+`"}`) }).Want(t, "200")
	saveInVain(b, "Reschedule", "has changed since you opened")
	if v := s.voucher("dinner"); v.Get("ends_at") != "null" {
		t.Fatalf("a stale form has made it %s", v)
	}

	b.Click("Close")
	b.See(".heading", "Any evening")
	b.Click("Reschedule")
	b.Fill("ends_at", "2099-01-01T07:30")
	save(b, "Reschedule")
	b.See(`[aria-label="Terms"]`, "1 Jan 2099, 07:30:00", "2098-12-31 23:30:00 UTC")
	if v := s.voucher("dinner"); v.Get("begins_at") != begins {
		t.Fatalf("the untouched begins_at has changed: %s", v)
	}
}

func (s *shop) worksByKeyboard(t *testing.T, b *browser.Tab) {
	b.Open("/console/")
	b.See("table", "Dinner for two", "19 of 60 left")
	b.TabTo("New voucher")
	b.Press(kb.Enter)
	b.AwaitCount("dialog", 1)
	b.Press(kb.Escape)
	b.AwaitCount("dialog", 0)
	b.Press(kb.Enter)
	b.AwaitCount("dialog", 1)
	b.Press(markupTitle)
	b.Press(kb.Tab + "markup")
	b.TabTo("stock")
	b.Press("5")
	insist(b, "the dialog to close", func() { b.Press(kb.Enter) }, dialogIsClosed(b))
	b.See("h1", markupTitle)
	b.TabTo("Pause sale")
	pause(b, func() { b.Press(kb.Enter) })
	s.order(t, "markup", "alice", "paused")

	b.TabTo("Vouchers")
	b.Press(kb.Enter)
	b.See("table", markupTitle, "Paused")
	b.TabTo(markupTitle)
	rig.Retry(func() rig.Reply { return s.api.Patch("markup", `{"stock":6}`) }).Want(t, "200")
	b.See("table", "6 of 6 left")
	if focused := b.Focused(); focused != markupTitle {
		t.Errorf("a refresh has moved the focus to %.40q", focused)
	}
	if b.Count("main img") != 0 {
		t.Error("the title has become an image")
	}
	b.Review("list")
}

func (s *shop) staysPaused(t *testing.T, b *browser.Tab) {
	for _, start := range []string{"Pause sale", "pause_reason"} {
		rig.Retry(func() rig.Reply { return s.api.Patch("markup", `{"paused":false}`) }).Want(t, "200")
		b.Open("/console/#/vouchers/markup")
		b.See(status, "Open")
		b.Fill("pause_reason", "held in "+start)
		b.TabTo(start)
		pause(b, func() {
			b.Press(kb.Enter)
			b.HoldEnter(5)
		})
		b.HoldEnter(20)
		b.Press(strings.Repeat(kb.Enter, 3)) // A bouncing key is not flagged as a repeat.
		b.See(".pause-note", "This sale is paused", "By the operator on ", "Reason: held in "+start)
		rig.Equal(t, "open dialogs", b.Count("dialog"), 0)
		rig.Equal(t, "paused", s.voucher("markup").Get("paused"), "true")
	}

	// Nor does a held key pass through a confirmation.
	b.TabTo("Resume sale")
	b.Press(kb.Enter)
	b.AwaitCount("dialog", 1)
	b.HoldEnter(20)
	b.Press(kb.Enter)
	b.Review("resume")
	b.Click("Close")
	b.AwaitCount("dialog", 0)
	rig.Equal(t, "paused", s.voucher("markup").Get("paused"), "true")
	b.See(`[aria-label="Changes"]`, "Paused by the operator Reason: held in pause_reason", "Resumed by", "Stock: 5 → 6", "Created by")
	b.Review("paused")
}
