package maintenance

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// eventLines are the versions of a sale from 1 on, without a last line.
func eventLines(t testing.TB, voucherID string, versions int) []string {
	return saleLines(t, voucherID, versions-1)[:versions:versions]
}

func fileOf(t testing.TB, parts ...[]string) string {
	lines := slices.Concat(parts...)
	return writeLines(t, append(lines, fmt.Sprintf(`{"end":true,"events":%d}`, len(lines))))
}

func wantLog(d *rig.Deployment, parts ...[]string) {
	d.T.Helper()
	rig.MustEqual(d.T, "the log", d.MustRun(0, "log", "export", "-").Stdout, readFile(d.T, fileOf(d.T, parts...)))
}

// repairAfter is a repair with the given version, which passes over all after the lines, and an order.
func repairAfter(t testing.TB, lines []string, version int64) []string {
	first, err := eventstore.Decode([]byte(lines[0]))
	rig.Check(t, err)
	last, err := eventstore.Decode([]byte(lines[len(lines)-1]))
	rig.Check(t, err)
	repair := domain.Event{
		Type: domain.VoucherRepaired, VoucherID: last.VoucherID, Version: version, Remaining: last.Remaining, At: last.At,
		CommandID: domain.ID(version), Terms: first.Terms, Repair: &domain.Repair{PassesFrom: last.Version + 1, PassesTo: version - 1},
	}
	order := nextOrder(repair, fmt.Sprint("after", version))
	return []string{string(eventstore.Encode(&repair)), string(eventstore.Encode(&order))}
}

func otherBuyer(lines ...string) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(lines, "\n"), "buyer", "other"), "\n")
}

func TestImportJoinsABackupWithATrimmedLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sale, dir, rest := eventLines(t, "sale", 10), filepath.Join(d.Dir, "backup"), filepath.Join(d.Dir, "rest, trimmed.jsonl")
		d.MustRun(0, "log", "import", fileOf(t, sale[:7]))
		d.MustRun(0, "log", "backup", dir)
		rig.Mentions(t, d.MustRun(0, "log", "import", fileOf(t, sale[7:])).Stdout, "Imported 3 events")
		removeVersions(d, "sale", 1, 5)

		rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "log position "+positionOf(d, "sale", 6)+": the log lacks versions 1 to 5 of voucher sale")
		rig.Mentions(t, d.MustRun(1, "log", "export", rest).Stdout, "Exported 5 events")
		rig.Mentions(t, d.MustRun(1, "log", "import", dir).Stderr, "belongs before version 6", "into an empty log", "nothing was written")

		restored := rig.New(t, d.OtherBroker())
		rig.Mentions(t, restored.MustRun(1, "log", "import", rest).Stderr, "line 1:", "no source has versions 1 to 5", "nothing was written")
		restored.WantNoLog()
		rig.Mentions(t, restored.MustRun(0, "log", "import", rest, dir).Stdout, "Imported 10 events of 1 vouchers")
		wantLog(restored, sale)
	})
}

func TestImportTakesSourcesInAnyOrderAndNamesRivals(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		a, b := eventLines(t, "a", 6), eventLines(t, "b", 3)
		early, late := fileOf(t, a[:3], b[:1]), fileOf(t, b[1:], a[4:])
		rival := fileOf(t, a[1:2], otherBuyer(a[2]))
		rig.Mentions(t, d.MustRun(1, "log", "import", early, rival).Stderr, rival+": line 2: version 3 of voucher a", early+": line 3")
		rig.Mentions(t, d.MustRun(1, "log", "import", late, early).Stderr, late+": line 3:", "no source has version 4")
		d.WantNoLog()

		respelled := fileOf(t, []string{strings.ReplaceAll(a[2], `,"`, `, "`)}, a[3:5])
		rig.Mentions(t, d.MustRun(0, "log", "import", late, early, respelled, late).Stdout, "Imported 9 events of 2 vouchers")
		wantLog(d, a[:3], b, a[3:])
		rig.Mentions(t, d.MustRun(0, "log", "import", early).Stdout, "Imported 0 events", "4 more")
		rig.Mentions(t, d.MustRun(1, "log", "import", rival).Stderr, rival+": line 2:", "at position "+positionOf(d, "a", 3))
	})
}

func TestAnImportOntoEarlierEventsCanBeResumed(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sale := eventLines(t, "sale", 6)
		early, late := fileOf(t, sale[:3]), fileOf(t, sale[3:])
		d.MustRun(0, "log", "import", early)
		log, err := d.OpenLog()
		rig.Check(t, err)
		defer log.Close()

		rig.Check(t, log.SetImporting(t.Context(), true)) // As after a kill before the first append.
		rig.Mentions(t, d.MustRun(0, "log", "import", late).Stdout, "Imported 3 events")
		rig.Check(t, log.SetImporting(t.Context(), true)) // As after a kill behind the last.
		rig.Mentions(t, d.MustRun(1, "log", "import", early).Stderr, "unfinished", "with all its paths")
		rig.Mentions(t, d.MustRun(0, "log", "import", late).Stdout, "Imported 0 events")
		wantLog(d, sale)
	})
}

func TestImportLeavesOutWhatARepairPassesOver(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sale := eventLines(t, "sale", 8)
		// The first repair was lost in its turn, with a log that went back to a copy with more of the sale.
		lostRepair, repair := repairAfter(t, sale[:3], 1000), repairAfter(t, sale[:5], 2000)
		old, repaired := fileOf(t, sale), fileOf(t, repair)
		result := d.MustRun(0, "log", "import", old, repaired, fileOf(t, lostRepair), fileOf(t, otherBuyer(sale[6])))
		rig.Mentions(t, result.Stderr, "left out 5 of the versions 6 to 1001 of voucher sale", repaired+": line 1")
		wantLog(d, sale[:5], repair)
		d.MustRun(0, "log", "verify")

		result = d.MustRun(0, "log", "import", old)
		rig.Mentions(t, result.Stderr, "left out versions 6 to 8 of voucher sale", "log position "+positionOf(d, "sale", 2000))
		rig.Mentions(t, d.MustRun(1, "log", "import", fileOf(t, repairAfter(t, sale[:2], 3000))).Stderr, "this repair passes over", "into an empty log")
		rig.Mentions(t, d.MustRun(1, "log", "export", old).Stderr, "a repair has passed over: versions 6 to 8", "--force")
		wantLog(d, sale[:5], repair)
	})
}

func TestARepairSatisfiesTheWitnessesAndTheBackup(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sale, dir := eventLines(t, "sale", 6), filepath.Join(d.Dir, "backup")
		d.MustRun(0, "log", "import", fileOf(t, sale))
		d.MustRun(0, "replay")
		d.MustRun(0, "log", "backup", dir)
		removeVersions(d, "sale", 5, 6)
		rig.Mentions(t, d.MustRun(1, "log", "backup", dir).Stderr, "Postgres has seen", "has events that the log lacks: versions 5 to 6")

		repair := repairAfter(t, sale[:4], 1000)
		repair[0] = strings.Replace(repair[0], `"followed_by":0`, `"followed_by":1`, 1)
		d.Publish("sale", []byte(repair[0]))
		rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "a recovery of voucher sale is unfinished")
		d.Publish("sale", []byte(repair[1]))
		d.MustRun(0, "log", "verify")
		rig.Mentions(t, d.MustRun(0, "log", "backup", dir).Stdout, "Added 2 events")

		restored := rig.New(t, d.OtherBroker())
		rig.Mentions(t, restored.MustRun(0, "log", "import", dir).Stderr, "left out versions 5 to 6")
		wantLog(restored, sale[:4], repair)
	})
}
