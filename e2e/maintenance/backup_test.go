package maintenance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func backupFile(dir string, number int) string {
	return filepath.Join(dir, fmt.Sprintf("voucherd-%06d.jsonl", number))
}

// filesIn names a backup's files by their numbers.
func filesIn(t testing.TB, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	rig.Check(t, err)
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "voucherd-00000"), ".jsonl"))
		}
	}
	return strings.Join(names, " ")
}

func copyOfFolder(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	rig.Check(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func editFile(t testing.TB, path, old, replacement string) {
	t.Helper()
	text := readFile(t, path)
	rig.Mentions(t, text, old)
	rig.Check(t, os.WriteFile(path, []byte(strings.Replace(text, old, replacement, 1)), 0o600))
}

// backUpInSteps adds each part to the log, and backs that up.
func backUpInSteps(d *rig.Deployment, parts ...[]string) (dir string) {
	d.T.Helper()
	dir = filepath.Join(d.T.TempDir(), "new", "backup")
	for i, part := range parts {
		d.MustRun(0, "log", "import", fileOf(d.T, parts[:i+1]...))
		result := d.MustRun(0, "log", "backup", dir)
		rig.Mentions(d.T, result.Stdout, fmt.Sprintf("Added %d events as %s", len(part), backupFile(dir, i+1)))
		rig.Mentions(d.T, result.Stderr, "backup: ", "%")
	}
	return dir
}

func TestABackupAddsOnlyWhatIsNewAlsoOnAnotherBroker(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		a, b := eventLines(t, "a", 6), eventLines(t, "b", 2)
		dir := backUpInSteps(d, a[:3], b, a[3:5])
		first := readFile(t, backupFile(dir, 1))
		rig.Mentions(t, d.MustRun(0, "log", "backup", dir).Stdout, "Added 0 events")

		moved := rig.New(t, d.OtherBroker())
		for number := 1; number <= 3; number++ {
			moved.MustRun(0, "log", "import", backupFile(dir, number))
		}
		moved.Publish("a", []byte("foreign"))
		moved.MustRun(0, "log", "import", fileOf(t, a[5:]))
		rig.Mentions(t, moved.MustRun(0, "log", "backup", dir).Stdout, "Added 1 events")
		rig.MustEqual(t, "files", filesIn(t, dir), "1 2 3 4")
		rig.MustEqual(t, "the first file", readFile(t, backupFile(dir, 1)), first)

		rig.Check(t, os.WriteFile(filepath.Join(dir, "rest.jsonl"), nil, 0o600))
		result := d.MustRun(0, "log", "import", dir)
		rig.Mentions(t, result.String(), "Imported 1 events", "rest.jsonl is no part of the backup")
		wantLog(d, a[:3], b, a[3:])
		rig.Mentions(t, d.MustRun(1, "log", "import", t.TempDir()).Stderr, "a folder without a file")
	})
}

func TestALostBackupFileIsNoticedAndMadeUpFor(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	// No file but the first leaves a gap when it is lost.
	a, b := eventLines(t, "a", 5), eventLines(t, "b", 2)
	sound, export := backUpInSteps(d, a[:3], b, a[3:]), d.ExportLog()
	remove := func(t *testing.T, path string) { rig.Check(t, os.Remove(path)) }
	edit := func(old, replacement string) func(*testing.T, string) {
		return func(t *testing.T, path string) { editFile(t, path, old, replacement) }
	}
	for name, loss := range map[string]struct {
		number int
		spoil  func(t *testing.T, path string)
		why    string
	}{
		"the first is missing":      {1, remove, "is missing"},
		"a middle one is missing":   {2, remove, "is missing"},
		"the latest is missing":     {3, remove, "is missing"},
		"a bit in an event":         {3, edit("buyer", "cuyer"), "is damaged: line 3: its checksum"},
		"a bit in the last line":    {3, edit(`"total":7`, `"total":6`), "is damaged: its last line differs"},
		"a bit in the label's name": {2, edit(`"backup"`, `"cackup"`), "is damaged: its last line is not"},
		"cut off":                   {2, func(t *testing.T, path string) { rig.Check(t, os.Truncate(path, 100)) }, "is damaged: line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, restored, dir := within(t, d), rig.New(t, rig.RedisStreams), copyOfFolder(t, sound)
			file := backupFile(dir, loss.number)
			loss.spoil(t, file)
			rig.Mentions(t, restored.MustRun(1, "log", "import", dir).Stderr, file+" "+loss.why, "nothing was written")
			restored.WantNoLog()
			rig.Mentions(t, d.MustRun(0, "log", "import", dir, export).Stderr, file+" "+loss.why)

			rig.Mentions(t, d.MustRun(1, "log", "backup", dir).Stderr, file+" "+loss.why, "whole now")
			rig.Mentions(t, d.MustRun(0, "log", "backup", dir).Stdout, "Added 0 events")
			rig.Mentions(t, restored.MustRun(0, "log", "import", dir).Stdout, "Imported 7 events")
		})
	}
}

func TestAFaultyLogDoesNotSpoilTheBackup(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		a, b := eventLines(t, "a", 9), eventLines(t, "b", 4)
		dir := backUpInSteps(d, slices.Concat(a[:4], b[:1]))
		backUp := func(parts ...[]string) string {
			t.Helper()
			purgeLog(d)
			for _, line := range slices.Concat(parts...) {
				d.Publish(strings.Split(line, `"`)[9], []byte(line))
			}
			return d.MustRun(1, "log", "backup", dir).String()
		}
		rig.Mentions(t, backUp(), "Added 0 events", "has events that the log lacks: versions 1 to 4 of voucher a")
		rig.Mentions(t, backUp(eventLines(t, "staging", 2)), "Added 0 events", "no history in common")
		rig.Mentions(t, backUp(a[:3], otherBuyer(a[3:6]...), b[:2]), "Added 1 events",
			"the log has diverged from the backup: version 4 of voucher a at log position", backupFile(dir, 1)+": line 4")
		rig.Mentions(t, backUp(a[2:6], a[7:], b[:3]), "Added 3 events", "lacks versions 1 to 2 of voucher a", "no source has version 7")
		rig.Mentions(t, backUp(a[:6], b[:3], []string{strings.Replace(b[3], `"remaining":10`, `"remaining":9`, 1)}), "Added 0 events", "says remaining 9")

		restored := rig.New(t, d.Broker)
		restored.MustRun(0, "log", "import", dir)
		wantLog(restored, a[:4], b[:2], a[4:6], b[2:3])
	})
}

func TestOneBackupRunsAtATimeAndAKilledOneLeavesNoHarm(t *testing.T) {
	t.Parallel()
	d, sale := rig.New(t, rig.RedisStreams), eventLines(t, "sale", 5)
	dir := backUpInSteps(d, sale[:2])
	d.MustRun(0, "log", "import", fileOf(t, sale))
	proxied, proxy := behindProxy(d)
	var first *exec.Cmd
	killAt(t, proxy, "\r\nxrange\r\n", func() { first, _ = start(proxied, "log", "backup", dir) }, func() {
		rig.Mentions(t, d.MustRun(1, "log", "backup", dir).Stderr, "another backup into "+dir+" is running")
		rig.Check(t, first.Process.Kill())
		exitOf(first)
	})
	rig.MustEqual(t, "files", filesIn(t, dir), "1")

	// What a later kill leaves: half a file, or a file without its receipt.
	rig.Check(t, os.WriteFile(filepath.Join(dir, ".voucherd-000002.jsonl.123"), []byte(sale[2]), 0o600))
	rig.Check(t, os.Remove(backupFile(filepath.Join(dir, ".receipts"), 1)))
	rig.Mentions(t, d.MustRun(0, "log", "backup", dir).Stdout, "Added 3 events")
	rig.MustEqual(t, "files", filesIn(t, dir), "1 2")
	rig.MustEqual(t, "receipts", filesIn(t, filepath.Join(dir, ".receipts")), "lock 1 2")
}
