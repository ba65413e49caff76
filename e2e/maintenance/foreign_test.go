package maintenance

import (
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

func TestGarbageIsReportedAndSkipped(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "sale", 10)
		buy(t, api, "sale", "ann")
		var positions []string
		for _, garbage := range []string{"hello", "", "\x00\xff", `{"format":1,"type":"VoucherOrdered","voucher_id":"sale"}`} {
			positions = append(positions, d.Publish("sale", []byte(garbage)))
		}
		d.MustRun(0, "reconcile", "--deep")
		buy(t, api, "sale", "bob")
		positions = append(positions, d.Publish("sale", []byte("the last message")))
		d.FlushGate()
		buy(t, api, "sale", "cy")
		wantRemaining(t, api, "sale", 7)
		d.AwaitProjected("sale")

		db := d.DB()
		before := allRows(t, db)
		replay, verify, export := d.MustRun(0, "replay"), d.MustRun(0, "log", "verify"), d.MustRun(0, "log", "export", "-")
		for _, position := range positions {
			api.AwaitLogs(t, `"position":"`+position+`"`)
			rig.Mentions(t, replay.Stderr, `"position":"`+position+`"`)
			rig.Mentions(t, verify.Stderr, "position "+position+":")
			rig.Mentions(t, export.Stderr, "position "+position+":")
		}
		rig.MustEqual(t, "rows after the replay", allRows(t, db), before)
		rig.MustEqual(t, "lines exported", strings.Count(export.Stdout, "\n"), 5)
		rig.MustEqual(t, "verdict", reconcile(d, 0, "sale", "--deep").Verdict, "ok")
	})
}

func TestACopyOfAnEarlierEventIsSkipped(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "sale", 10)
		buy(t, api, "sale", "ann", "bob")
		copied := eventstore.Encode(&d.Events("sale")[1])
		position := d.Publish("sale", copied)
		buy(t, api, "sale", "cy")
		d.Publish("sale", copied)
		d.FlushGate()
		wantRemaining(t, api, "sale", 7)
		d.AwaitProjected("sale")

		checked := reconcile(d, 0, "sale")
		rig.MustEqual(t, "the log's version", checked.Log.Version, 4)
		rig.MustEqual(t, "order rows", checked.Postgres.Orders, 3)
		d.MustRun(0, "replay")
		d.MustRun(0, "reconcile", "--deep")
		rig.Mentions(t, d.MustRun(0, "log", "verify").Stderr, "position "+position+": a copy of version 2")
		rig.MustEqual(t, "copies exported", strings.Count(readFile(t, d.ExportLog()), string(copied)), 1)
	})
}

func TestABrokenEventHaltsOnlyItsVoucherUntilRemoved(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "other", 10)
		for name, spoil := range map[string]func(*domain.Event){
			"gap":   func(e *domain.Event) { e.Version += 5 },
			"rival": func(e *domain.Event) { e.Version-- },
			"stock": func(e *domain.Event) { e.Remaining++ },
		} {
			t.Run(name, func(t *testing.T) {
				d := within(t, d)
				create(api, name, 10)
				buy(t, api, name, "ann")
				forged := nextOrder(d.Events(name)[1], "mallory")
				spoil(&forged)
				position := d.Publish(name, eventstore.Encode(&forged))

				order(api, name, "bob").Want(t, "halted")
				buy(t, api, "other", name)
				d.AwaitProjected("other")
				rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "log position "+position+":")
				if name != "rival" { // The read model passes over any version that it has.
					rig.Mentions(t, d.MustRun(1, "replay").Stderr, "voucher "+name, "log position "+position)
				}
				halted := reconcile(d, 1, name, "--accept-log")
				rig.MustEqual(t, "verdict", halted.Verdict, "halted")
				rig.Mentions(t, halted.Findings[0].Detail, "log position "+position+" ", "must be removed")
				if name == "gap" {
					rig.Mentions(t, halted.Findings[0].Detail, "either the log has lost versions 3 to 7")
				}

				d.RemoveMessage(position)
				order(api, name, "bob").Want(t, "halted")
				reconcile(d, 0, name, "--repair")
				buy(t, api, name, "bob")
				d.AwaitProjected(name)
				rig.MustEqual(t, "stock left in Postgres", reconcile(d, 0, name, "--deep").Postgres.Remaining, 8)
			})
		}
	})
}

func TestAnEventOfANewerFormatStopsEveryReader(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api := serve(d)
		create(api, "sale", 10)
		create(api, "other", 10)
		d.AwaitProjected("other")
		db := d.DB()
		before := allRows(t, db)
		position := d.Publish("sale", []byte(`{"format":3,"type":"VoucherGifted","voucher_id":"sale","version":2}`))

		api.AwaitLogs(t, "upgrade voucherd")
		api.Order("sale", "ann").Want(t, "unavailable")
		buy(t, api, "other", "ann")
		rig.Mentions(t, d.MustRun(1, "replay").Stderr, "upgrade voucherd", "position "+position)
		rig.Mentions(t, d.MustRun(1, "log", "export", "never.jsonl").Stderr, "upgrade voucherd")
		rig.Mentions(t, d.MustRun(2, "log", "verify").Stderr, "upgrade voucherd")
		rig.Mentions(t, d.MustRun(2, "reconcile").String(), "upgrade voucherd")
		rig.MustEqual(t, "rows", allRows(t, db), before)

		d.RemoveMessage(position)
		buy(t, api, "sale", "bob")
		d.AwaitProjected("sale")
		d.MustRun(0, "reconcile", "--deep")
	})
}
