package maintenance

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// tillSale has orders with codes in every state that a till or time can bring about. They are of two
// vouchers: "dinner", and the free "brief", whose orders are valid for a second.
type tillSale struct {
	*rig.Deployment
	api *rig.Instance
	// orders are named after the state in which useCodes leaves them.
	orders map[string]codedOrder
}

type codedOrder struct{ voucherID, id, code string }

var tillVouchers = []string{"dinner", "brief"}

// openTillSale takes the first steps, and useCodes the rest. Without a scheduler among the roles,
// nothing happens in between.
func openTillSale(d *rig.Deployment, roles string) *tillSale {
	s := &tillSale{Deployment: d, api: serve(d, "--roles", roles), orders: map[string]codedOrder{}}
	s.api.Create(fmt.Sprintf(`{"id":"dinner","title":"Dinner","stock":10,"shop_id":"A","pay_value":8000,"currency":"CNY","codes":"generated",
		"metadata":{"sku":"<券>"},"visibility":"unlisted","use_from":"2025-01-01T00:00:00Z","use_by":%q,"valid_for":"30d"}`,
		time.Now().Add(24*time.Hour).Format(time.RFC3339)))
	s.api.Create(`{"id":"brief","title":"Brief","stock":10,"shop_id":"A","codes":"generated","payment":"none","valid_for":"1s"}`)
	s.sell("brief", "lapsed")
	s.sell("dinner", "spent", "undone")
	s.redeem("undone", "receipt-1").Want(d.T, "200")
	return s
}

func (s *tillSale) useCodes() {
	t := s.T
	t.Helper()
	s.sell("brief", "refunded")
	s.sell("dinner", "paid", "spent-again")
	s.redeem("spent", "receipt-1").Want(t, "200")
	s.undo("undone", "receipt-1").Want(t, "200")
	s.redeem("spent-again", "receipt-1").Want(t, "200")
	s.undo("spent-again", "receipt-1").Want(t, "200")
	s.redeem("spent-again", "receipt-2").Want(t, "200")
	for _, name := range []string{"lapsed", "refunded"} {
		testkit.Eventually(t, "the code to run out", func() bool { return s.check(name).Get("reason") == "lapsed" })
		s.redeem(name, "too late").Want(t, "wrong_status") // This records the lapse.
	}
	step(t, s.api, "brief", s.orders["refunded"].id, "refund")
	rig.Retry(func() rig.Reply { return s.api.Patch("dinner", `{"visibility":"hidden","metadata":{"sku":"2"}}`) }).Want(t, "200")
	for _, voucherID := range tillVouchers {
		awaitEmptyOutbox(s.Deployment, voucherID)
	}
}

func (s *tillSale) sell(voucherID string, names ...string) {
	s.T.Helper()
	for _, name := range names {
		reply := order(s.api, voucherID, name).Want(s.T, "201")
		id := reply.Get("id")
		if reply.Get("status") == "unpaid" {
			reply = rig.Retry(func() rig.Reply { return s.api.Step(voucherID, id, "pay", "payment-of-"+name) }).Want(s.T, "200")
		}
		rig.MustEqual(s.T, "the length of the code", len(reply.Get("code")), len("7K3Q-9XWD-1M0B-TZ4H"))
		s.orders[name] = codedOrder{voucherID: voucherID, id: id, code: reply.Get("code")}
	}
}

func (s *tillSale) asTill(path, body string) rig.Reply {
	request := rig.Request{Method: http.MethodPost, Path: path, Key: s.StaffToken("till", "till-3", "A"), Body: body}
	return rig.Retry(func() rig.Reply { return s.api.Do(request) })
}

func (s *tillSale) check(name string) rig.Reply {
	o := s.orders[name]
	return s.asTill("/v1/redemptions/check", fmt.Sprintf(`{"code":%q,"voucher_id":%q}`, o.code, o.voucherID))
}

func (s *tillSale) redeem(name, reference string) rig.Reply {
	o := s.orders[name]
	return s.asTill("/v1/redemptions", fmt.Sprintf(`{"code":%q,"voucher_id":%q,"reference":%q}`, o.code, o.voucherID, reference))
}

func (s *tillSale) undo(name, reference string) rig.Reply {
	o := s.orders[name]
	return s.asTill("/v1/vouchers/"+o.voucherID+"/orders/"+o.id+"/unredeem", fmt.Sprintf(`{"reference":%q,"reason":"a slip"}`, reference))
}

func (s *tillSale) awaitProjected() {
	s.T.Helper()
	for _, voucherID := range tillVouchers {
		s.AwaitProjected(voucherID)
	}
}

// answers is what the API says of the vouchers and of each order, but for their versions.
func (s *tillSale) answers() string {
	s.T.Helper()
	var text strings.Builder
	describe := func(path, fields string) {
		reply := get(s.api, path).Want(s.T, "200")
		for _, field := range strings.Fields(fields) {
			fmt.Fprintf(&text, "%s=%s ", field, reply.Get(field))
		}
		text.WriteString("\n")
	}
	for _, voucherID := range tillVouchers {
		describe("/v1/vouchers/"+voucherID, "id status remaining stock_breakdown metadata visibility codes payment use_from use_by valid_for")
	}
	for _, name := range slices.Sorted(maps.Keys(s.orders)) {
		describe("/v1/vouchers/"+s.orders[name].voucherID+"/orders/"+s.orders[name].id, `user_id status code shop_id amount currency
			created_at updated_at use_by paid_at redeemed_at redeemed_by lapsed_at refunded_at payment_reference closing_reference`)
	}
	return text.String()
}

// wantCodesRemembered changes nothing.
func (s *tillSale) wantCodesRemembered() {
	t := s.T
	t.Helper()
	for _, name := range []string{"spent", "spent-again", "lapsed", "refunded"} {
		s.redeem(name, "another receipt").Want(t, "wrong_status")
	}
	s.redeem("spent", "receipt-1").Want(t, "200") // The till's retry.
	for _, name := range []string{"undone", "spent-again"} {
		s.redeem(name, "receipt-1").Want(t, "redemption_undone")
	}
	rig.MustEqual(t, "after the retry of an undo", s.undo("spent-again", "receipt-1").Want(t, "200").Get("status"), "redeemed")
	for _, name := range []string{"paid", "undone"} {
		rig.MustEqual(t, name+" is redeemable", s.check(name).Want(t, "200").Get("redeemable"), "true")
	}
}

// wantNoCode looks for each half of a code, since an error may quote only the beginning of a text.
func (s *tillSale) wantNoCode(what, text string) {
	s.T.Helper()
	for name, o := range s.orders {
		for _, half := range []string{o.code[:9], o.code[10:]} {
			if strings.Contains(text, half) || strings.Contains(text, strings.ReplaceAll(half, "-", "")) {
				s.T.Fatalf("%s shows %s, the code of the order %q:\n%s", what, o.code, name, text)
			}
		}
	}
}

// run is MustRun for a command that must print no code.
func (s *tillSale) run(exit int, args ...string) rig.Result {
	s.T.Helper()
	result := s.MustRun(exit, args...)
	s.wantNoCode("voucherd "+strings.Join(args, " "), result.String())
	return result
}
