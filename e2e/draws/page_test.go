package draws

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	rankedLine = regexp.MustCompile(`(?m)^ *(\d+)\s+[0-9a-f]{64} (\w+) (\w+)$`)
)

// paste runs a block of the page as a reader would, and returns its output.
func paste(t *testing.T, url, block string) (string, error) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", block)
	shell.Dir = t.TempDir()
	rig.Check(t, os.Symlink(testkit.Binary(t), filepath.Join(shell.Dir, "voucherd")))
	path := shell.Dir + string(os.PathListSeparator) + os.Getenv("PATH")
	shell.Env = slices.Concat(rig.Command(t, shell.Dir).Env, []string{"PATH=" + path, "API=" + url, "VOUCHERD_ADMIN_KEY=" + rig.AdminKey})
	output, err := shell.CombinedOutput()
	return string(output), err
}

func TestThePageLeadsToADrawThatItsRecipeRecomputes(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/draws.md")
	rig.Check(t, err)
	// With small pages the recipe has to follow the cursor.
	blocks := shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(text), "limit=1000", "limit=5"), -1)
	if len(blocks) != 4 {
		t.Fatalf("the page has %d blocks, and this test knows four", len(blocks))
	}
	setUp, verifyIt, recipe, rehearse := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]
	d := rig.New(t, rig.JetStream)
	i := d.Serve()
	mustPaste := func(block string, wants ...string) string {
		t.Helper()
		output, err := paste(t, i.URL, block)
		if err != nil {
			t.Fatalf("%s\n%v\n%s", block, err, output)
		}
		rig.Mentions(t, output, wants...)
		return output
	}

	mustPaste(regexp.MustCompile(`"draw_at": "\d{4}`).ReplaceAllString(setUp, `"draw_at": "2200`), `"status":"open"`, `"source":"local"`)
	enterAll(t, i)
	i.DrawSoon(voucherID)
	awaitWinners(t, d, i)
	mustPaste(verifyIt, "not proven unbiased", "PASS")

	lines := rankedLine.FindAllStringSubmatch(mustPaste(recipe, "the digest is right"), -1)
	if len(lines) != entrants {
		t.Fatalf("the recipe has ranked %d tickets", len(lines))
	}
	for n, line := range lines {
		if (line[3] == "won") != (n < stock) {
			t.Errorf("the recipe has printed %s", line[0])
		}
	}
	last := lines[entrants-1]
	rig.Mentions(t, verify(t, 0, i.URL, "--ticket", last[2]), fmt.Sprintf("has rank %s of %d", last[1], entrants))

	doctored := startProxy(t, i, onTickets(func(p *page) { p.Items = p.Items[1:] }))
	output, _ := paste(t, doctored, recipe) // Its output is the verdict.
	rig.Mentions(t, output, "THE DIGEST IS WRONG")

	mustPaste(strings.NewReplacer("--stock 1000", "--stock 2", "--users 50000", "--users 5").Replace(rehearse), "PASS")
}
