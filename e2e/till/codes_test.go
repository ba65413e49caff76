package till

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const unknownCode = "7K3Q-9XWD-1M0B-TZ4H"

var codeForm = regexp.MustCompile(`^[0-9A-HJKMNP-TV-Z]{4}(-[0-9A-HJKMNP-TV-Z]{4}){3}$`)

// wantNoCode looks for a code in any case, with or without its dashes.
func wantNoCode(t *testing.T, what, text, code string) {
	t.Helper()
	plain := func(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "-", "")) }
	if at := strings.Index(plain(text), plain(code)); code != "" && at >= 0 {
		t.Errorf("%s has the code %s: %.400s", what, code, plain(text)[max(0, at-200):])
	}
}

func TestCodes(t *testing.T) {
	s := serve(t, rig.AnyBroker(t), "--log-level", "debug")
	s.run("a payment gives one", givesACodeOnPayment)
	s.run("a check changes nothing", checksACode)
	s.run("it is taken as people type it", takesTypedCodes)
	s.run("bad input is told why", refusesBadCodes)
	s.run("a redemption can be retried, and not repeated", redeemsOnce)
	s.run("a refund may name its payment", refundsTheNamedPayment)
	s.run("staff, files and logs never have it", keepsCodesSecret)
}

func givesACodeOnPayment(t *testing.T, s shop) {
	o := s.place(s.create(withCodes), "ann")
	rig.Equal(t, "the code before payment", o.code, "")
	code := s.step(o, "pay", "p-1").Want(t, "200").Get("code")
	rig.Equal(t, code+" has the form of a code", codeForm.MatchString(code), true)
	rig.WantFields(t, s.step(o, "pay", "p-1"), "code", code)
	rig.Equal(t, "the next order has the same", s.paid(o.voucherID, "bob").code == code, false)
	rig.Equal(t, "the code of a voucher without codes", s.paid(s.create(), "ann").code, "")

	s.d.AwaitProjected(o.voucherID)
	for _, key := range []string{rig.Token(t, "ann"), rig.ServiceKey, rig.AdminKey} {
		for _, path := range []string{o.path(), "/v1/orders/" + o.id, "/v1/users/ann/orders?voucher_id=" + o.voucherID} {
			reply := s.get(path, key)
			rig.Mentions(t, string(reply.Body), code)
			rig.Equal(t, "Cache-Control of "+path, reply.Header.Get("Cache-Control"), private)
		}
	}
	rig.Equal(t, "the code in OrderPaid", s.list(o.path()+"/events", rig.ServiceKey)[1].get("code"), code)
}

func checksACode(t *testing.T, s shop) {
	o, till := s.paid(s.create(ofShopA, withCodes, `"metadata":{"cost":"12"}`), "ann"), s.d.StaffToken("till", "till-1", "A")
	reply := s.check(till, o.code).Want(t, "200")
	rig.WantFields(t, reply, "id", o.id, "status", "paid", "redeemable", "true", "reason", "")
	voucher := parse[item](t, reply.Get("voucher"))
	rig.Equal(t, "title", voucher.get("title"), "100 for 80")
	rig.Equal(t, "the metadata that a till sees", voucher.get("metadata"), "")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid")

	s.step(o, "refund", "").Want(t, "200")
	rig.WantFields(t, s.check(till, o.code), "redeemable", "false", "reason", "refunded")
	rig.WantFields(t, s.redeem(till, o.code, "r-1"), "code", "wrong_status", "order_status", "refunded")
	s.check(till, unknownCode).Want(t, "code_not_found")
	for _, voucherID := range []string{s.create(ofShopA, withCodes), "none"} {
		s.post("/v1/redemptions/check", till, object("code", o.code, "voucher_id", voucherID)).Want(t, "code_not_found")
	}
}

func takesTypedCodes(t *testing.T, s shop) {
	id := s.create(withCodes, free, `"stock":10000`)
	var o order
	for n := 0; !strings.Contains(o.code, "0") || !strings.Contains(o.code, "1"); n++ {
		o = s.place(id, buyer(n))
	}
	for _, typed := range []string{
		strings.ToLower(o.code),
		strings.ReplaceAll(o.code, "-", ""),
		strings.ReplaceAll(o.code, "-", " "),
		strings.ReplaceAll(o.code, "-", " – "),
		"\t" + o.code + "\r\n",
		strings.Map(func(r rune) rune { return r - '!' + '！' }, o.code),
		strings.NewReplacer("0", "O", "1", "I").Replace(o.code),
		strings.NewReplacer("0", "o", "1", "l").Replace(o.code),
	} {
		rig.WantFields(t, s.check(rig.ServiceKey, typed), "id", o.id, "code", o.code)
	}
}

func refusesBadCodes(t *testing.T, s shop) {
	o := s.paid(s.create(withCodes), "ann")
	for body, says := range map[string]string{
		object("code", o.code[:18], "reference", "r"):                 "15 characters",
		object("code", o.code+"7", "reference", "r"):                  "17 characters",
		object("code", "U"+o.code[1:], "reference", "r"):              "alphabet",
		object("code", "\x00"+o.code, "reference", "r"):               "alphabet",
		object("code", "", "reference", "r"):                          "code",
		object("reference", "r"):                                      "code is required",
		`{"code":1234567890123456,"reference":"r"}`:                   "code must be a string",
		object("code", o.code):                                        "reference is required",
		object("code", o.code, "reference", " "):                      "reference is required",
		object("code", o.code, "reference", strings.Repeat("r", 256)): "reference",
		object("code", o.code, "reference", "r", "voucher_id", "a/b"): "voucher_id",
		object("code", o.code, "reference", "r", "amount", "5"):       "amount",
	} {
		wantRefusal(t, s.post("/v1/redemptions", rig.ServiceKey, body), "invalid_request", says)
	}
	wantRefusal(t, s.post("/v1/redemptions?dry_run=true", rig.ServiceKey, object("code", o.code, "reference", "r")), "invalid_request", "dry_run")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid")
}

func redeemsOnce(t *testing.T, s shop) {
	o, till := s.paid(s.create(ofShopA, withCodes), "ann"), s.d.StaffToken("till", "till-1", "A")
	first := s.redeem(till, o.code, "r-1").Want(t, "200")
	rig.WantFields(t, first, "status", "redeemed", "closing_reference", "r-1", "updated_at", first.Get("redeemed_at"))
	rig.Equal(t, "the retry", s.redeem(till, o.code, "r-1").String(), first.String())
	rig.WantFields(t, s.redeem(till, o.code, "r-2"), "code", "wrong_status", "order_status", "redeemed")
	s.redeem(s.d.StaffToken("till", "till-2", "A"), o.code, "r-1").Want(t, "wrong_status")
	rig.WantFields(t, s.check(till, o.code), "redeemable", "false", "reason", "redeemed", "redeemed_by", "till:till-1")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid OrderRedeemed")
}

func refundsTheNamedPayment(t *testing.T, s shop) {
	o := s.paid(s.create(), "ann")
	refund := func(payment string) rig.Reply {
		return s.post(o.path()+"/refund", rig.ServiceKey, object("reference", "refund-1", "payment_reference", payment))
	}
	rig.WantFields(t, refund("a second charge"), "code", "other_payment", "order_status", "paid")
	rig.WantFields(t, refund("pay-ann"), "status", "refunded")
	refund("pay-ann").Want(t, "200")
	refund("a second charge").Want(t, "other_payment")
	rig.Equal(t, "history", s.history(o), "VoucherOrdered OrderPaid OrderRefunded")
}

func keepsCodesSecret(t *testing.T, s shop) {
	o, merchant := s.paid(s.create(ofShopA, withCodes), "ann"), s.d.StaffToken("merchant", "mia", "A")
	s.d.AwaitProjected(o.voucherID)
	history := s.get(voucherPath(o.voucherID)+"/events", merchant)
	rig.Mentions(t, string(history.Body), "OrderPaid", "pay-ann")
	wantNoCode(t, "the voucher's history", string(history.Body), o.code)
	for _, key := range []string{merchant, rig.Token(t, "ann"), rig.AdminKey} {
		file := s.csv("/v1/orders?voucher_id="+o.voucherID, key)
		rig.Mentions(t, string(file.Body), o.id)
		wantNoCode(t, "the CSV", string(file.Body), o.code)
	}

	// The slips of someone who holds a code and has not read the manual.
	for _, body := range []string{o.code, `"` + o.code + `"`, "code=" + o.code, `{"code":` + o.code + `}`, `{"code":["` + o.code + `"]}`, object(o.code, "r-1")} {
		s.post("/v1/redemptions/check", merchant, body).Want(t, "invalid_request")
	}
	s.post("/v1/redemptions/check?code="+o.code, merchant, "").Want(t, "invalid_request")
	s.get("/v1/redemptions/"+o.code, merchant).Want(t, "not_found")
	s.get("/v1/orders/"+strings.ToLower(o.code), merchant).Want(t, "order_not_found")
	s.post(voucherPath(o.voucherID)+"/orders/"+o.code+"/redeem", merchant, "").Want(t, "forbidden")

	redemption := posting("/v1/redemptions", merchant, object("code", o.code, "reference", "r-1"))
	redemption.Header = map[string]string{"X-Request-ID": "the-last-request"}
	s.send(redemption).Want(t, "200")
	s.AwaitLogs(t, "the-last-request")
	wantNoCode(t, "the program's log", s.Logs(), o.code)
}

func TestOfTillsThatRaceOneWins(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		shops := []shop{serve(t, d), serve(t, d)}
		id := shops[0].create(ofShopA, withCodes)
		tills := make([]string, 8)
		for n := range tills {
			tills[n] = d.StaffToken("till", fmt.Sprint("till-", n), "A")
		}
		for round := range 6 {
			o := shops[round%2].paid(id, buyer(round))
			replies := rig.AtOnce(len(tills), func(n int) rig.Reply { return shops[n%2].redeem(tills[n], o.code, "receipt-1") })
			rig.Equal(t, "outcomes", outcomes(replies), "map[200:1 wrong_status:7]")
			rig.Equal(t, "history", shops[0].history(o), "VoucherOrdered OrderPaid OrderRedeemed")
		}
	})
}

func TestCodesAndUndosOutliveTheGate(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s, till := serve(t, d), d.StaffToken("till", "till-1", "A")
		id := s.create(ofShopA, withCodes)
		fresh, used, undone := s.paid(id, "ann"), s.paid(id, "bob"), s.paid(id, "cy")
		s.redeem(till, used.code, "r-1").Want(t, "200")
		s.redeem(till, undone.code, "r-2").Want(t, "200")
		s.undo(till, undone, "r-2").Want(t, "200")

		d.FlushGate()
		s.post("/v1/redemptions", till, object("code", fresh.code, "reference", "r-3", "voucher_id", id)).Want(t, "200")
		d.FlushGate()
		s.redeem(till, used.code, "r-4").Want(t, "wrong_status")
		s.redeem(till, used.code, "r-1").Want(t, "200")
		s.redeem(till, undone.code, "r-2").Want(t, "redemption_undone")
		s.undo(till, used, "r-1").Want(t, "200")
		rig.WantFields(t, s.read(fresh), "code", fresh.code, "status", "redeemed")
		s.wantStoresToAgree()
	})
}

func TestACodeIsNeverUnknownBecausePostgresIsBehind(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		projector, s := serve(t, d), serve(t, d, "--roles", "api")
		id := s.create(withCodes)
		for n := range 10 {
			s.check(rig.ServiceKey, s.paid(id, buyer(n)).code).Want(t, "200")
		}

		projector.Stop()
		o := s.paid(id, "ann")
		s.Do(posting("/v1/redemptions/check", rig.ServiceKey, object("code", o.code))).Want(t, "unavailable")
		projector.Start()
		rig.WantFields(t, s.check(rig.ServiceKey, o.code), "id", o.id)
		s.check(rig.ServiceKey, unknownCode).Want(t, "code_not_found")
	})
}

func TestACodeIsNeverUnknownBecauseTheLogHasLostIt(t *testing.T) {
	// paidUnseen leaves a payment that Postgres lacks, and no projector running.
	paidUnseen := func(t *testing.T, d *rig.Deployment, beforePayment func()) (shop, order) {
		projector, s := serve(t, d), serve(t, d, "--roles", "api")
		id := s.create(ofShopA, withCodes)
		d.AwaitProjected(id)
		projector.Stop()
		beforePayment()
		return s, s.paid(id, "ann")
	}
	ask := func(s shop, key, code string) rig.Reply {
		return s.Do(posting("/v1/redemptions/check", key, object("code", code)))
	}
	t.Run("the log is empty", func(t *testing.T) {
		rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
			s, o := paidUnseen(t, d, func() {})
			d.PurgeLog()
			ask(s, rig.ServiceKey, o.code).Want(t, "unavailable")
		})
	})
	t.Run("its voucher is halted", func(t *testing.T) {
		rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
			var restore func()
			s, o := paidUnseen(t, d, func() { restore = d.BackUpLogFolder() })
			restore()
			d.MustRun(1, "reconcile")
			serve(t, d, "--roles", "projector")
			s.check(d.StaffToken("till", "till-1", "B"), o.code).Want(t, "code_not_found")
			ask(s, rig.ServiceKey, o.code).Want(t, "unavailable")

			s.get(o.path(), rig.ServiceKey).Want(t, "halted")
			s.AwaitLogs(t, `"outcome":"halted"`)
			rig.Equal(t, "words are masked as a code", strings.Contains(s.Logs(), "[code]"), false)

			d.MustRun(0, "reconcile", "--recover")
			rig.WantFields(t, s.check(rig.ServiceKey, o.code), "id", o.id)
			s.check(rig.ServiceKey, unknownCode).Want(t, "code_not_found")
		})
	})
}

func TestWhilePostgresIsDownACodeNeedsItsVoucher(t *testing.T) {
	s, postgres := serveBehindProxy(t, rig.AnyBroker(t))
	till, id := s.d.StaffToken("till", "till-1", "A"), s.create(ofShopA, withCodes)
	takeDown(postgres)
	o := s.paid(id, "ann")
	for _, code := range []string{o.code, unknownCode} {
		wantRefusal(t, s.Do(posting("/v1/redemptions", till, object("code", code, "reference", "r-1"))), "unavailable", "voucher_id")
	}
	s.post("/v1/redemptions", till, object("code", unknownCode, "reference", "r-1", "voucher_id", id)).Want(t, "code_not_found")
	s.post("/v1/redemptions", till, object("code", o.code, "reference", "r-1", "voucher_id", id)).Want(t, "200")

	postgres.Refuse(false)
	testkit.Eventually(t, "the list to have the redemption", func() bool { return column(s.list("/v1/orders?status=redeemed", rig.AdminKey), "id") == o.id })
	s.redeem(till, o.code, "r-2").Want(t, "wrong_status")
	wantNoCode(t, "the program's log", s.Logs(), o.code)
}
