package resilience_test

import (
	"io/fs"
	"os"
	"path"
	"testing"

	"golang.org/x/sys/unix"

	"voucherd/internal/testkit/rig"
)

// A limit on the size of files makes the kernel cut a write short as a full disk does, and needs
// no root. Neither server writes again before it is restarted.
func TestFullDiskUnderTheLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		s := newSale(t, d.Serve().Client, "sale", ampleStock)
		fill := func() {
			size := largestDataFile(t, d.Log.Dir()) + 20_000
			rig.Check(t, unix.Prlimit(d.Log.PID(), unix.RLIMIT_CORE, &unix.Rlimit{}, nil))
			rig.Check(t, unix.Prlimit(d.Log.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}, nil))
		}
		sellThroughFullStore(t, d, s, theLog, fill, func() {
			rig.Check(t, d.Log.Kill())
			rig.Check(t, d.Log.Start(t.Context()))
		})
	})
}

func largestDataFile(t *testing.T, dir string) (size uint64) {
	t.Helper()
	// Files come and go during the walk, but not the one that is sought.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if kind := path.Ext(name); err == nil && (kind == ".blk" || kind == ".aof") {
			if info, err := entry.Info(); err == nil {
				size = max(size, uint64(info.Size()))
			}
		}
		return nil
	})
	if size == 0 {
		t.Fatalf("found no data file in %s", dir)
	}
	return size
}
