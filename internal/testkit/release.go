package testkit

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

var releaseBinary = sync.OnceValues(buildRelease)

// ReleaseBinary returns the path of the last release's voucherd, which it builds from git into bin/
// when missing. The file is named after the commit, which scripts/unpack-release.sh chooses.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	path, err := releaseBinary()
	check(t, err)
	return path
}

func buildRelease() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "release-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	commit, err := runProgram(nil, filepath.Join(root, "scripts", "unpack-release.sh"), dir)
	if err != nil {
		return "", err
	}
	// The benchmark compares it with today's voucherd, so the same Go has to build both.
	name := filepath.Join("release-"+runtime.Version(), "voucherd-"+commit)
	return keptProgram(name, func(path string) error {
		// Without the race detector: what it found in a release could not be mended.
		_, err := runGo(nil, "build", "-C", dir, "-ldflags", "-X main.version="+commit, "-o", path, "./cmd/voucherd")
		return err
	})
}
