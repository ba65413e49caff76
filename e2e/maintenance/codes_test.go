package maintenance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestReconcileFindsAndRepairsEditedCodesUndosAndLapses(t *testing.T) {
	const forged = "0000-0000-0000-0000"
	// An edit sets columns of the order's row, or changes its record or its code's in the gate.
	edits := []struct {
		name, order, columns string
		record               func(record string, o codedOrder) string
		codeOwner            string
	}{
		{name: "a code in Postgres", order: "paid", columns: "code = '" + forged + "'"},
		{name: "undos in Postgres", order: "spent-again", columns: "undos = NULL"},
		{name: "undos in Postgres that are no list", order: "spent", columns: `undos = '{}'`},
		{name: "a till in Postgres", order: "spent", columns: "redeemed_by = 'till:till-4'"},
		{name: "a lapse in Postgres", order: "refunded", columns: "lapsed_at = NULL"},
		{name: "a validity in Postgres", order: "paid", columns: "valid_until = valid_until + '1 day'"},
		{name: "an amount in Postgres", order: "paid", columns: "amount = 1"},
		{name: "a code in the gate", order: "paid", record: func(r string, o codedOrder) string { return strings.Replace(r, o.code, forged, 1) }},
		{name: "undos in the gate", order: "undone", record: func(r string, _ codedOrder) string { return strings.Replace(r, "receipt-1", "receipt-9", 1) }},
		{name: "a lapse in the gate", order: "lapsed", record: func(r string, _ codedOrder) string { return strings.Replace(r, "\tlapsed\t", "\tpaid\t", 1) }},
		{name: "the owner of a code in the gate", order: "spent", codeOwner: "paid"},
	}
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := openTillSale(d, "api,projector")
		s.useCodes()
		s.awaitProjected()
		db, gate := d.DB(), d.Redis(d.RedisURL)
		rows, answers := allRows(t, db), s.answers()
		for _, edit := range edits {
			o, store := s.orders[edit.order], "redis"
			switch {
			case edit.columns != "":
				store = "postgres"
				execute(t, db, "UPDATE voucherd.orders SET "+edit.columns+" WHERE id = "+o.id)
			case edit.record != nil:
				record, err := gate.HGet(t.Context(), rig.GateKey(o.voucherID, "orders"), o.id).Result()
				rig.Check(t, err)
				rig.Check(t, gate.HSet(t.Context(), rig.GateKey(o.voucherID, "orders"), o.id, edit.record(record, o)).Err())
			default:
				rig.Check(t, gate.HSet(t.Context(), rig.GateKey(o.voucherID, "codes"), o.code, s.orders[edit.codeOwner].id).Err())
			}
			finding := store + ": orders that are missing, extra or different (1): " + o.id
			rig.Mentions(t, s.run(1, "reconcile", "--deep", "--voucher", o.voucherID).Stdout, finding)
			rig.Mentions(t, s.run(0, "reconcile", "--deep", "--repair", "--voucher", o.voucherID).Stdout, "was wrong in "+finding)
			rig.MustEqual(t, "rows after the repair of "+edit.name, allRows(t, db), rows)
			rig.MustEqual(t, "answers after the repair of "+edit.name, s.answers(), answers)
		}
		s.wantCodesRemembered()
		s.wantNoCode("the instance's log", s.api.Logs())
	})
}

func TestRecoveryBringsBackCodesUndosAndLapses(t *testing.T) {
	t.Parallel()
	losses := map[string]backupMethod{"an older log": byDataFolder, "no log": func(d *rig.Deployment) func() { return d.RemoveLog }}
	for loss, backUp := range losses {
		for witness, roles := range map[string]string{"the gate": "api", "Postgres": "api,projector"} {
			t.Run(loss+" and "+witness, func(t *testing.T) {
				rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
					s := openTillSale(d, roles)
					loseLog := backUp(d)
					s.useCodes()
					answers := s.answers()
					if witness == "Postgres" {
						s.awaitProjected()
					}
					s.api.Kill()
					loseLog()
					if witness == "Postgres" {
						d.FlushGate()
					}

					rig.Mentions(t, s.run(0, "reconcile", "--recover").Stdout, "Orders restored: 4.", "Orders restored: 2.")
					s.api = serve(d)
					rig.MustEqual(t, "answers", s.answers(), answers)
					s.wantCodesRemembered()
					s.redeem("undone", "receipt-2").Want(t, "200")
					s.undo("spent", "receipt-1").Want(t, "200")
					s.asTill("/v1/redemptions", fmt.Sprintf(`{"code":%q,"reference":"by code alone"}`, s.orders["paid"].code)).Want(t, "200")
					s.awaitProjected()
					s.run(0, "reconcile", "--deep")
					s.run(0, "log", "verify")
					s.wantNoCode("the instance's log", s.api.Logs())
				})
			})
		}
	}
}

func TestNoReportOfALossOrABadEventShowsACode(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := openTillSale(d, "api,projector")
		restoreOlder := byDataFolder(d)
		s.useCodes()
		s.awaitProjected()
		restoreOlder()
		s.api.AwaitLogs(t, "halting the voucher")
		paid := s.orders["paid"]
		rig.Mentions(t, s.run(1, "reconcile").Stdout, "the log lacks order "+paid.id)
		rig.Mentions(t, s.run(1, "reconcile", "--json").Stdout, paid.id)
		rig.Mentions(t, s.run(1, "log", "verify").Stdout, "the log lacks")
		s.wantNoCode("the status", get(s.api, "/v1/vouchers/dinner/status").Want(t, "200").String())

		s.run(0, "reconcile", "--accept-log")
		saved, err := filepath.Glob(filepath.Join(d.Dir, "voucherd-lost-dinner-*.jsonl"))
		rig.Check(t, err)
		rig.MustEqual(t, "files", len(saved), 1)
		rig.Mentions(t, readFile(t, saved[0]), paid.id, "payment-of-paid")
		s.wantNoCode("the file of lost orders", readFile(t, saved[0]))
		s.check("paid").Want(t, "code_not_found")

		events := d.Events("dinner")
		payment := nextOrder(events[len(events)-1], "mallory")
		payment.Type, payment.Code = domain.OrderPaid, domain.Code(paid.code)
		ofNoOrder := string(eventstore.Encode(&payment))
		for _, message := range []string{
			paid.code,
			`"` + paid.code + `"`,
			ofNoOrder[:len(ofNoOrder)-1],
			strings.Replace(ofNoOrder, `"code":`, `"use_by":5,"code":`, 1),
			strings.Replace(ofNoOrder, `"code":`, `"restatement":[],"code":`, 1),
			strings.Replace(ofNoOrder, `"code":`, `"restatement":{"undos":5},"code":`, 1),
			strings.Replace(ofNoOrder, `"code":"`, `"code":"\t`, 1),
		} {
			d.Publish("dinner", []byte(message))
		}
		position := d.Publish("dinner", []byte(ofNoOrder))
		s.redeem("spent", "receipt-1").Want(t, "halted")
		rig.Mentions(t, s.run(1, "log", "verify").Stdout, "log position "+position+":")
		rig.Mentions(t, s.run(1, "reconcile", "--deep").Stdout, "halted")
		rig.Mentions(t, s.run(1, "replay").Stderr, "voucher dinner is stalled")
		db := d.DB()
		testkit.Eventually(t, "the projector to stall", func() bool { return query(t, db, `SELECT voucher_id FROM voucherd.stalled`) == "dinner" })
		rig.Mentions(t, s.run(1, "doctor").Stdout, "stalled on dinner")
		s.wantNoCode("the instance's log", s.api.Logs())
	})
}

func TestABackupTakesCodesToTheOtherBroker(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, from *rig.Deployment) {
		s := openTillSale(from, "api")
		backup := filepath.Join(from.Dir, "backup")
		s.run(0, "log", "backup", backup)
		s.useCodes()
		s.run(0, "log", "backup", backup)
		answers, export := s.answers(), readFile(t, from.ExportLog())

		s.Deployment = rig.New(t, from.OtherBroker())
		s.run(0, "log", "import", backup)
		rig.MustEqual(t, "the new log's export", readFile(t, s.ExportLog()), export)
		s.api = serve(s.Deployment)
		rig.MustEqual(t, "answers", s.answers(), answers)
		s.wantCodesRemembered()
		s.awaitProjected()
		s.run(0, "reconcile", "--deep")
	})
}
