package maintenance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func stored(format int, eventType, voucherID string, version int, body string) string {
	return fmt.Sprintf(`{"format":%d,"type":%q,"voucher_id":%q,"version":%d,"remaining":9,"at":"2099-01-01T00:00:00Z","command_id":"7",%s}`,
		format, eventType, voucherID, version, body)
}

func TestAnUnreadableEventStopsOnlyItsVoucherAndIsKept(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "other", 10)
		rows := []struct{ id, event, cause, position string }{
			{id: "type-2", event: stored(2, "VoucherGifted", "type-2", 3, `"to":"bob"`), cause: "VoucherGifted"},
			{id: "type-1", event: stored(1, "VoucherGifted", "type-1", 3, `"to":"bob"`), cause: "VoucherGifted"},
			{id: "body", event: stored(1, "OrderPaid", "body", 3, `"order_id":"5","user_id":{}`), cause: "user_id"},
			{id: "term", event: stored(2, "VoucherChanged", "term", 3, `"terms":{"kind":"flash","stock":10,"later":1}`), cause: "later"},
		}
		for i := range rows {
			row := &rows[i]
			create(api, row.id, 10)
			buy(t, api, row.id, "ann")
			row.position = d.Publish(row.id, []byte(row.event))

			rig.Mentions(t, order(api, row.id, "bob").Want(t, "halted").Get("detail"), "position "+row.position+" ", "later voucherd", row.cause)
			rig.Mentions(t, reconcile(d, 1, row.id, "--accept-log").Advice, "upgrade")
			buy(t, api, "other", row.id)
		}
		d.AwaitProjected("other")
		db := d.DB()
		before := allRows(t, db)
		rig.Mentions(t, d.MustRun(1, "replay").Stderr, "voucher type-2 is stalled")
		rig.MustEqual(t, "rows after a replay", allRows(t, db), before)

		verified, file := d.MustRun(1, "log", "verify").Stdout, d.ExportLog()
		restored := rig.New(t, map[string]string{rig.JetStream: rig.RedisStreams, rig.RedisStreams: rig.JetStream}[d.Broker])
		imported := restored.MustRun(0, "log", "import", file).Stderr
		rig.Mentions(t, restored.MustRun(0, "log", "import", file).Stdout, "Imported 0 events")
		exportedAgain, restoredAPI := readFile(t, restored.ExportLog()), serve(restored)
		for _, row := range rows {
			rig.Mentions(t, verified, "log position "+row.position+":")
			rig.Mentions(t, imported, "version 3 of voucher "+row.id)
			rig.Mentions(t, exportedAgain, row.event+"\n")
			order(restoredAPI, row.id, "bob").Want(t, "halted")

			d.RemoveMessage(row.position)
			reconcile(d, 0, row.id, "--repair")
			buy(t, api, row.id, "bob")
		}
		buy(t, restoredAPI, "other", "bob")
	})
}

func TestTheIDOfAnUnreadableCreationCannotBeCreatedAgain(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		for format, id := range map[int]string{1: "unseen", 2: "denied"} {
			if id == "denied" { // This leaves a marker in the gate.
				get(api, "/v1/vouchers/"+id).Want(t, "voucher_not_found")
			}
			d.Publish(id, []byte(stored(format, "VoucherCreated", id, 1, `"terms":{"kind":"auction","title":"Sale"}`)))
			creation := rig.Request{Method: http.MethodPost, Path: "/v1/vouchers", Key: rig.AdminKey, Body: `{"id":"` + id + `","title":"Sale","stock":5}`}
			rig.Mentions(t, rig.Retry(func() rig.Reply { return api.Do(creation) }).Want(t, "halted").Get("detail"), "kind must be")
			rig.MustEqual(t, "events of "+id, len(d.Events(id)), 0)
		}
	})
}

func TestAMalformedMessageThatTheReleaseSkippedStaysForeign(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", 0)))
		position := d.Publish("sale", []byte(stored(1, "VoucherGifted", "sale", 2, `"to":"bob"`)))
		d.Publish("sale", []byte(stored(1, "VoucherChanged", "sale", 2, `"terms":{"kind":"flash","title":"","stock":9,"per_user_limit":1}`)))
		d.Publish("sale", []byte(strings.Replace(saleLines(t, "sale", 1)[1], `"remaining":10`, `"remaining":9`, 1)))

		api := serve(d)
		buy(t, api, "sale", "ann")
		d.AwaitProjected("sale")
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stderr, "position "+position+":")
		rig.MustEqual(t, "exported", strings.Contains(readFile(t, d.ExportLog()), "VoucherGifted"), false)
		rig.MustEqual(t, "order rows", reconcile(d, 0, "sale", "--deep").Postgres.Orders, 2)
	})
}

func TestAnUnknownTermSurvivesAChange(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const later = `"shipping":{"sku":"<券>","weight":10000000000000000001}`
		lines := saleLines(t, "sale", 1)
		lines[0] = strings.Replace(lines[0], `"title"`, later+`,"title"`, 1)
		d.MustRun(0, "log", "import", writeLines(t, lines))

		api := serve(d)
		for _, patch := range []string{`{"title":"New"}`, `{"stock":50}`} {
			rig.Retry(func() rig.Reply { return api.Patch("sale", patch) }).Want(t, "200")
		}
		d.AwaitProjected("sale")
		rig.MustEqual(t, "events with the term", strings.Count(readFile(t, d.ExportLog()), later), 3)
		rig.MustEqual(t, "verdict", reconcile(d, 0, "sale", "--deep").Verdict, "ok")
	})
}
