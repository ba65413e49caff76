package devstack_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func privateDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o700))
	return dir
}

// outsideHome is where a data folder's Postgres lives, or empty when that is inside it.
func outsideHome(t *testing.T, dir string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "stack.json"))
	must(t, err)
	var state struct {
		Home string `json:"postgres_home"`
	}
	must(t, json.Unmarshal(text, &state))
	return state.Home
}

func TestPostgresInAPrivateFolder(t *testing.T) {
	t.Parallel()
	dir := privateDir(t)
	first := up(t, dir, "")
	remember(t, first.PostgresURL)
	must(t, first.Close())
	home := outsideHome(t, dir)
	if asRoot := os.Geteuid() == 0; (home != "") != asRoot || !strings.Contains(first.PostgresNote, home) {
		t.Fatalf("as root: %t; Postgres's home is %q and the note %q", asRoot, home, first.PostgresNote)
	}

	second := up(t, dir, "")
	if !remembers(t, second.PostgresURL) {
		t.Error("data was lost in the restart")
	}
	must(t, second.Close())

	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o700))
	if remembers(t, up(t, dir, "").PostgresURL) {
		t.Error("a new data folder got the read model of the deleted one")
	}
}

func TestOutsideHomeMustStillBeOurs(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only under root does Postgres live outside the data folder")
	}
	const anotherUser = 12345
	changes := map[string]func(t *testing.T, dir, home string) (nextDir string){
		"remade by another user": func(t *testing.T, dir, home string) string {
			must(t, os.Chown(home, anotherUser, anotherUser))
			return dir
		},
		"replaced by a link": func(t *testing.T, dir, home string) string {
			must(t, os.Rename(home, home+".moved"))
			must(t, os.Symlink(home+".moved", home))
			return dir
		},
		"named by a copy of the data folder": func(t *testing.T, dir, _ string) string {
			duplicate := privateDir(t)
			must(t, os.CopyFS(duplicate, os.DirFS(dir)))
			return duplicate
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := privateDir(t)
			must(t, up(t, dir, "").Close())
			home := outsideHome(t, dir)

			dir = change(t, dir, home)
			up(t, dir, "")
			if outsideHome(t, dir) == home {
				t.Errorf("Postgres runs in %s again", home)
			}
		})
	}
}
