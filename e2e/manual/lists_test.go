package manual

import (
	"strings"
	"testing"

	"voucherd/internal/testkit"
)

func TestTheListsPageLeadsFromAnEntryToAPayment(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	address := startDev(t, testkit.Binary(t), dir, "--data", ".data", "--postgres", testkit.Database(t))
	script := strings.Join(blocksOf(t, "docs/waiting-lists.md")["Try it"], "")
	wantAll(t, pasteAsShown(t, dir, nil, strings.ReplaceAll(script, "127.0.0.1:8080", address)), `"status":"paid"`)
}
