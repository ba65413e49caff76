package maintenance

import (
	"os"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestABackupRefusesWhatNamesNoFolder(t *testing.T) {
	d := rig.New(t, rig.RedisStreams)
	d.MakeEmptyLog()
	for _, path := range []string{"-", ""} {
		dir := t.TempDir()
		result := rig.Run(t, dir, append([]string{"log", "backup", path}, d.Flags()...)...)
		rig.MustEqual(t, "the exit status", result.Exit, 1)
		rig.Mentions(t, result.Stderr, "needs a folder")
		left, err := os.ReadDir(dir)
		rig.Check(t, err)
		rig.MustEqual(t, "files that it has made", len(left), 0)
	}
}
