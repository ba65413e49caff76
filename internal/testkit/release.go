package testkit

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

var releaseBinary = sync.OnceValues(buildRelease)

// ReleaseBinary returns the path of the last release's voucherd, built from git once for this test
// binary. The file is named after the commit, which scripts/unpack-release.sh chooses.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	requireMain(t)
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
	removeAtExit(dir)
	commit, err := runProgram(nil, filepath.Join(root, "scripts", "unpack-release.sh"), dir)
	if err != nil {
		return "", err
	}
	// Without the race detector: what it found in a release could not be mended.
	path := filepath.Join(dir, "voucherd-"+commit)
	_, err = runGo(nil, "build", "-C", dir, "-ldflags", "-X main.version="+commit, "-o", path, "./cmd/voucherd")
	return path, err
}
