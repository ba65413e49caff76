package maintenance

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// sellAndStop sells to each buyer, and ends once the gate and Postgres have seen all of it.
func sellAndStop(d *rig.Deployment, voucherID string, userIDs ...string) {
	d.T.Helper()
	api := serve(d)
	if len(d.Events(voucherID)) == 0 {
		create(api, voucherID, 20)
	}
	buy(d.T, api, voucherID, userIDs...)
	d.AwaitProjected(voucherID)
	gate := d.Redis(d.RedisURL)
	testkit.Eventually(d.T, "the outbox to empty", func() bool {
		outboxes, err := gate.Exists(d.T.Context(), rig.GateKey(voucherID, "outbox")).Result()
		return err == nil && outboxes == 0
	})
	api.Kill()
}

// withoutWitnesses has the same log, and a gate and a Postgres that know nothing.
func withoutWitnesses(d *rig.Deployment) *rig.Deployment {
	alone := *d
	alone.RedisURL, alone.PostgresURL = testkit.Redis(d.T).URL(), testkit.Database(d.T)
	return &alone
}

func removeVersions(d *rig.Deployment, voucherID string, first, last int64) {
	d.T.Helper()
	for version := first; version <= last; version++ {
		d.RemoveMessage(positionOf(d, voucherID, version))
	}
}

func purgeLog(d *rig.Deployment) {
	d.T.Helper()
	if d.Broker == rig.RedisStreams {
		rig.Check(d.T, d.Redis(d.LogURL).XTrimMaxLen(d.T.Context(), "{voucherd}:events", 0).Err())
		return
	}
	stream, err := d.JetStream().Stream(d.T.Context(), "VOUCHERS")
	rig.Check(d.T, err)
	rig.Check(d.T, stream.Purge(d.T.Context()))
}

// wantShort demands that each command that reads the whole log fails, and says so.
func wantShort(d *rig.Deployment, parts ...string) {
	d.T.Helper()
	dir := d.T.TempDir()
	rig.Mentions(d.T, d.MustRun(1, "log", "verify").Stdout, parts...)
	rig.Mentions(d.T, d.MustRun(1, "log", "export", filepath.Join(dir, "new.jsonl")).Stderr, parts...)
	rig.Mentions(d.T, readFile(d.T, filepath.Join(dir, "new.jsonl")), `{"end":true,`)
	rig.Mentions(d.T, d.MustRun(1, "log", "backup", filepath.Join(dir, "backup")).Stderr, parts...)
}

func TestEachWitnessShowsThatALogIsShort(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sellAndStop(d, "sale", "ann", "bob")
		removeVersions(d, "sale", 3, 3)
		none := withoutWitnesses(d)
		none.MustRun(0, "log", "verify")

		gateOnly, postgresOnly := *none, *none
		gateOnly.RedisURL, postgresOnly.PostgresURL = d.RedisURL, d.PostgresURL
		wantShort(&gateOnly, "the log lacks version 3 of voucher sale", "the gate has seen")
		wantShort(&postgresOnly, "the log lacks version 3 of voucher sale", "Postgres has seen")
		reconcile(d, 1, "sale")
		wantShort(none, "the log lacks version 3 of voucher sale", "the note of its halt has seen")
	})
}

func TestANightlyExportOutlivesTheLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sellAndStop(d, "sale", "ann")
		nightly := d.ExportLog()
		sellAndStop(d, "sale", "bob")
		rig.Mentions(t, d.MustRun(0, "log", "export", nightly).Stdout, "Exported 3 events")
		good, none := readFile(t, nightly), withoutWitnesses(d)
		wantKept := func(d *rig.Deployment, why string) {
			t.Helper()
			rig.Mentions(t, d.MustRun(1, "log", "export", nightly).Stderr, why, "is kept", "--force")
			rig.MustEqual(t, "the file", readFile(t, nightly), good)
		}

		sellAndStop(d, "sale", "cy")
		removeVersions(d, "sale", 4, 4)
		wantKept(d, "the log lacks version 4")
		removeVersions(d, "sale", 1, 1)
		wantKept(none, "has events that the log lacks: version 1 of voucher sale")
		purgeLog(d)
		wantKept(none, "versions 1 to 3 of voucher sale")
		wantShort(d, "the log lacks version 4 of voucher sale")

		good = good[:len(good)-40] // A file that is cut off may still have the only copies.
		rig.Check(t, os.WriteFile(nightly, []byte(good), 0o600))
		wantKept(none, "versions 1 to 2 of voucher sale")
		rig.Mentions(t, d.MustRun(1, "log", "export", nightly, "--force").Stdout, "Exported 0 events")
		rig.MustEqual(t, "the forced file", readFile(t, nightly), `{"end":true,"events":0}`+"\n")
	})
}

func TestAWitnessThatDoesNotAnswerIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", 2)))
	silent := testkit.NewProxy(t, d.Gate.Addr())
	silent.LoseReplies(true)
	for name, address := range map[string]string{"refused": testkit.FreeAddress(t), "silent": silent.Addr()} {
		for _, command := range []string{"verify", "export -", "backup " + name} {
			t.Run(name+" "+command, func(t *testing.T) {
				t.Parallel()
				d := within(t, d)
				d.RedisURL, d.PostgresURL = "redis://:secret@"+address, "postgres://ann:secret@"+address+"/shop"
				stderr := d.MustRun(0, strings.Fields("log "+command)...).Stderr
				rig.Mentions(t, stderr, "warning: cannot use the gate", "warning: cannot use Postgres")
				rig.MustEqual(t, "the password is shown", strings.Contains(stderr, "secret"), false)
			})
		}
	}
}

// flipBitIn changes the first letter of the text wherever the log's server has it on disk.
func flipBitIn(d *rig.Deployment, text string) {
	d.T.Helper()
	rig.Check(d.T, d.Log.Stop())
	flipped := 0
	rig.Check(d.T, filepath.WalkDir(d.Log.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data := []byte(readFile(d.T, path))
		at := bytes.Index(data, []byte(text))
		if at < 0 {
			return nil
		}
		data[at] ^= 1
		flipped++
		return os.WriteFile(path, data, 0o600)
	}))
	rig.MustEqual(d.T, "a file has the text", flipped > 0, true)
	rig.Check(d.T, d.Log.Start(d.T.Context()))
}

func TestVerifyNamesAFlippedBitAndABackupMendsIt(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sellAndStop(d, "sale", "a", "b", "c", "d", "e", "f")
		dir := filepath.Join(d.Dir, "backup")
		d.MustRun(0, "log", "backup", dir)
		sellAndStop(d, "sale", "g", "h", "i")
		whole := readFile(t, d.ExportLog())

		flipBitIn(d, `version":4,`)
		rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "log position "+positionOf(d, "sale", 5)+": the log lacks version 4 of voucher sale")
		d.MustRun(1, "log", "export", "rest.jsonl")

		restored := rig.New(t, d.Broker)
		restored.MustRun(0, "log", "import", filepath.Join(d.Dir, "rest.jsonl"), dir)
		rig.MustEqual(t, "the restored log", readFile(t, restored.ExportLog()), whole)
	})
}

func TestAllBeforeAFlippedBitInTheLastEventIsExported(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sale := eventLines(t, "sale", 10)
		d.MustRun(0, "log", "import", fileOf(t, sale))
		d.MustRun(0, "replay")
		flipBitIn(d, `version":10,`)
		rig.Mentions(t, d.MustRun(1, "log", "verify").Stdout, "the log lacks version 10 of voucher sale")
		rig.MustEqual(t, "the export", d.MustRun(1, "log", "export", "-").Stdout, readFile(t, fileOf(t, sale[:9])))
	})
}
