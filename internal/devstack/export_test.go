package devstack

import "testing"

// BinDir is where this Postgres's programs are.
func (p *Postgres) BinDir() string { return p.binDir }

// Major is this Postgres's major version.
func (p *Postgres) Major() int { return p.major }

// HideInstalledPostgres empties the usual places and moves the download cache.
// The test must not be parallel.
func HideInstalledPostgres(t *testing.T, cache string) {
	t.Setenv("XDG_CACHE_HOME", cache)
	t.Setenv("HOME", cache)
	places, rootCache := postgresBinDirs, rootCacheDir
	postgresBinDirs, rootCacheDir = nil, cache
	t.Cleanup(func() { postgresBinDirs, rootCacheDir = places, rootCache })
}

// ProcessTree returns pid and its descendants.
func ProcessTree(t *testing.T, pid int) []int {
	t.Helper()
	var tree []int
	for generation := []int{pid}; len(generation) > 0; {
		tree = append(tree, generation...)
		var err error
		if generation, err = childrenOf(generation); err != nil {
			t.Fatal(err)
		}
	}
	return tree
}

// Functions that the external tests check processes and records with.
var (
	IsGone           = isGone
	WriteProcessFile = writeProcessFile
)
