package upgrade

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
)

func post(api *rig.Instance, path, key, body string) rig.Reply {
	return rig.Retry(func() rig.Reply {
		return api.Do(rig.Request{Method: http.MethodPost, Path: path, Key: key, Body: body})
	})
}

func patch(t *testing.T, api *rig.Instance, voucherID, body string) {
	t.Helper()
	rig.Retry(func() rig.Reply { return api.Patch(voucherID, body) }).Want(t, "200")
}

// orderAndTake returns the id of an order that has taken the steps, each with its name as its reference.
func orderAndTake(t *testing.T, api *rig.Instance, voucherID, userID string, steps ...string) string {
	t.Helper()
	id := order(api, voucherID, userID).Want(t, "201").Get("id")
	for _, step := range steps {
		rig.Retry(func() rig.Reply { return api.Step(voucherID, id, step, step) }).Want(t, "200")
	}
	return id
}

func TestAVoucherWithoutNewTermsStaysInFormat1ForTheRelease(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		newAPI, merchant := serveAll(current), current.StaffToken("merchant", "noodle-bar", "A")
		post(newAPI, "/v1/vouchers", merchant, `{"id":"sale","title":"Sale","stock":10,"pay_value":7000,"currency":"USD",
			"visibility":"public","codes":"none","payment":"required","metadata":{}}`).Want(t, "201")
		patch(t, newAPI, saleID, `{"pay_value":8000,"currency":"CNY","pay_within":"1h"}`)
		orderAndTake(t, newAPI, saleID, "ann", "pay", "redeem")
		orderAndTake(t, newAPI, saleID, "bob", "pay", "refund")
		orderAndTake(t, newAPI, saleID, "cy", "cancel")
		patch(t, newAPI, saleID, `{"paused":true}`)
		stop(t, newAPI)

		export, err := os.ReadFile(current.ExportLog())
		rig.Check(t, err)
		rig.Mentions(t, string(export), `"actor":"merchant:noodle-bar"`, `"amount":8000`, `{"end":true,"events":11}`)
		rig.MustEqual(t, "events of format 1", strings.Count(string(export), `{"format":1,`), 11)

		rig.Mentions(t, release.MustRun(0, "log", "verify").Stdout, "11 events", "skipped 0 foreign messages")
		_, err = release.DB().Exec(`DROP SCHEMA voucherd CASCADE`)
		rig.Check(t, err)
		release.MustRun(0, "replay")
		sameLines(t, "the release's rows",
			query(release, `SELECT concat_ws(' ', user_id, status, pay_value, currency) FROM voucherd.orders JOIN voucherd.vouchers v ON v.id = voucher_id`),
			[]string{"ann redeemed 8000 CNY", "bob refunded 8000 CNY", "cy cancelled 8000 CNY"})
		oldAPI := serveAPI(release)
		order(oldAPI, saleID, "eve").Want(t, "paused")
		patch(t, oldAPI, saleID, `{"paused":false}`)
		eve := orderAndTake(t, oldAPI, saleID, "eve")
		release.MustRun(0, "reconcile", "--deep")

		newAPI = serveAPI(current)
		paid := rig.Retry(func() rig.Reply { return newAPI.Step(saleID, eve, "pay") }).Want(t, "200")
		rig.MustEqual(t, "the amount of an order that the release took", paid.Get("amount"), "8000")
	})
}

func TestTheReleaseLeavesAloneAVoucherThatUsesWhatItDoesNotKnow(t *testing.T) {
	eachBroker(t, func(t *testing.T, release, current *rig.Deployment) {
		oldAPI, newAPI := serveAPI(release), serveAPI(current)
		for id, term := range map[string]string{"draft": `"visibility":"hidden"`, "free": `"payment":"none"`, "coded": `"codes":"generated"`} {
			newAPI.Create(fmt.Sprintf(`{"id":%q,"title":"Sale","stock":10,%s}`, id, term))
		}
		unpaid := orderAndTake(t, newAPI, "coded", "ann")
		// The release has gates for these three, which know nothing of what comes next.
		create(oldAPI, "archived", 10)
		orderAndTake(t, oldAPI, "archived", "ann")
		create(oldAPI, "voided", 10)
		voided := orderAndTake(t, oldAPI, "voided", "ann")
		create(oldAPI, "undone", 10)
		undone := orderAndTake(t, oldAPI, "undone", "ann", "pay")
		patch(t, newAPI, "archived", `{"visibility":"hidden"}`)
		post(newAPI, "/v1/vouchers/voided/void", rig.AdminKey, "").Want(t, "202") // No projector runs, so the order stays.
		for _, step := range []string{"redeem", "unredeem"} {
			rig.Retry(func() rig.Reply { return newAPI.Step("undone", undone, step, "receipt-1") }).Want(t, "200")
		}
		logged := len(current.Events(""))

		creation := rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: `{"id":"draft","title":"Other","stock":5}`}
		var calls sync.WaitGroup // Each may take until the release gives up.
		for what, call := range map[string]func() rig.Reply{
			"an order of a draft":      func() rig.Reply { return oldAPI.Order("draft", "bob") },
			"a look at a draft":        func() rig.Reply { return oldAPI.Voucher("draft") },
			"a creation with its id":   func() rig.Reply { return oldAPI.Do(creation) },
			"an order of an archive":   func() rig.Reply { return oldAPI.Order("archived", "bob") },
			"a free order":             func() rig.Reply { return oldAPI.Order("free", "bob") },
			"an order with a code":     func() rig.Reply { return oldAPI.Order("coded", "bob") },
			"a payment that gives one": func() rig.Reply { return oldAPI.Step("coded", unpaid, "pay") },
			"a payment after a void":   func() rig.Reply { return oldAPI.Step("voided", voided, "pay") },
			"a redemption once undone": func() rig.Reply { return oldAPI.Step("undone", undone, "redeem", "receipt-1") },
		} {
			calls.Go(func() {
				if reply := call(); reply.Outcome() != "unavailable" {
					t.Errorf("the release answers %s with %s", what, reply)
				}
			})
		}
		calls.Wait()
		rig.MustEqual(t, "events", len(current.Events("")), logged)

		create(oldAPI, "plain", 10)
		orderAndTake(t, oldAPI, "plain", "bob", "pay")
		order(newAPI, "archived", "bob").Want(t, "voucher_not_found")
		rig.MustEqual(t, "a free order", order(newAPI, "free", "bob").Want(t, "201").Get("status"), string(domain.Paid))
		paid := rig.Retry(func() rig.Reply { return newAPI.Step("coded", unpaid, "pay") }).Want(t, "200")
		rig.MustEqual(t, "the payment gives a code", paid.Get("code") != "", true)
		current.MustRun(0, "reconcile", "--deep")
		current.MustRun(0, "log", "verify")
	})
}
