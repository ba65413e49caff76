package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

const answer = ".answer"

// scan types as a scanner does: into whatever has the focus, and with Enter.
func scan(b *browser.Tab, text, verdict string) {
	b.T.Helper()
	b.Press(text + kb.Enter)
	b.SeeAtTill(verdict)
}

func (s *cafe) redeems(t *testing.T, b *browser.Tab) {
	order := s.paid(t, "latte", "ann")
	code := order.Get("code")
	s.signIn(b, "till", "till-3", "cafe")
	b.Review("till-empty")
	scan(b, strings.ToLower(strings.ReplaceAll(code, "-", " ")), "Valid")
	b.See(".goods", "A large latte", "With any milk", "Worth €4.90", "Not on Sundays.")
	b.HoldEnter(10)
	scan(b, "latte:"+code, "Valid")
	rig.Equal(t, "the order after two scans", s.statusOf(order), "paid")
	b.Review("till-valid")

	b.Click("Redeem")
	b.SeeAtTill("Redeemed Hand over")
	rig.Equal(t, "the order", s.statusOf(order), "redeemed")
	b.Review("till-redeemed")
	scan(b, code, "Already used")
	b.See(answer, "till-3 (till)")
	b.Review("till-used")

	b.Click("Undo redemption")
	b.Fill("reason", "out of milk")
	b.Review("till-undo")
	save(b, "Undo redemption")
	b.SeeAtTill("Valid")
	s.wantReason(t, "latte", "out of milk")

	// Wherever a dialog or a tap has left the focus, the next scan counts.
	scan(b, "123", "That is not a code")
	browser.Eval[bool](b, `() => document.activeElement.blur() ?? true`)
	scan(b, code, "Valid")
	b.Click("Redeem")
	b.SeeAtTill("Redeemed Hand over")

	s.signIn(b, "till", "till-4", "cafe")
	scan(b, code, "Already used")
	rig.Equal(t, "what another till is offered", b.Text(".ticket button"), "")
}

func (s *cafe) refusesCodes(t *testing.T, b *browser.Tab) {
	s.api.Create(`{"id":"brief","shop_id":"cafe","title":"A taster","stock":1,"payment":"none","codes":"generated","valid_for":"1s"}`)
	s.api.Create(`{"id":"early","shop_id":"cafe","title":"A Christmas cake","stock":1,"payment":"none","codes":"generated","use_from":"2099-12-24T00:00:00Z"}`)
	brief, refunded := s.order(t, "brief", "bob", "201"), s.paid(t, "latte", "bob")
	rig.Retry(func() rig.Reply { return s.api.Step("latte", refunded.Get("id"), "refund") }).Want(t, "200")

	scan(b, "123", "That is not a code")
	scan(b, s.order(t, "theirs", "bob", "201").Get("code"), "Unknown code")
	b.Review("till-unknown")
	scan(b, s.order(t, "early", "bob", "201").Get("code"), "Not valid yet It can be used from 24 Dec 2099")
	scan(b, refunded.Get("code"), "Refunded")
	testkit.Eventually(t, "the taster to lapse", func() bool { return s.statusOf(brief) == "lapsed" })
	scan(b, brief.Get("code"), "Out of date")
	rig.Equal(t, "what is offered", b.Text(".ticket button"), "")
}

func (s *cafe) retriesARedemption(t *testing.T, b *browser.Tab) {
	order := s.paid(t, "latte", "cyd")
	scan(b, order.Get("code"), "Valid")
	loseNextPost(b)
	b.Click("Redeem")
	b.See(answer, "Not confirmed", "Hand over nothing yet")
	b.Review("till-not-confirmed")
	testkit.Eventually(t, "the redemption", func() bool { return s.statusOf(order) == "redeemed" })

	b.Open("/console/#/till")
	b.See("h1", "Till")
	scan(b, order.Get("code"), "Redeemed Hand over")
	scan(b, order.Get("code"), "Already used")
}

func (s *cafe) leavesMidway(t *testing.T, b *browser.Tab) {
	order := s.paid(t, "latte", "fay")
	scan(b, order.Get("code"), "Valid")
	browser.Eval[bool](b, `() => {
		const send = window.fetch;
		window.fetch = async (...call) => {
			window.fetch = send;
			let reply;
			do reply = await send(...call); while (reply.status === 503);
			const order = await reply.json();
			return new Promise((resolve) => (window.deliver = () => resolve({ok: true, json: () => order})));
		};
		return true;
	}`)
	b.Click("Redeem")
	b.See(answer, "Redeeming…")
	browser.Eval[bool](b, `() => dispatchEvent(new HashChangeEvent('hashchange'))`)
	b.AwaitCount(answer, 0)
	testkit.Eventually(t, "the reply", func() bool {
		return browser.Eval[bool](b, `() => Boolean(window.deliver && (window.deliver() ?? true))`)
	})
	scan(b, order.Get("code"), "Redeemed Hand over")
}
