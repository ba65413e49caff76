package manual

import (
	"regexp"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// unattended keeps colours out of the output, and ends a loop that would wait for ever.
const unattended = `jq() { command jq -M "$@"; }
sleep() { [ $((naps += 1)) -lt 120 ] || exit 1; command sleep "$@"; }
`

var (
	// shownOutput is a comment that gives a whole line of output.
	shownOutput = regexp.MustCompile(`(?m)^# ([^…\n]+)$`)
	printedCode = regexp.MustCompile(`(?m)^(\w{4}(?:-\w{4}){3})\s`)
)

// pasteAsShown runs a script, and fails unless it prints what its comments show, in that order.
func pasteAsShown(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	output := paste(t, dir, env, unattended+script)
	rest := output
	for _, shown := range shownOutput.FindAllStringSubmatch(script, -1) {
		wantAll(t, rest, shown[1])
		_, rest, _ = strings.Cut(rest, shown[1])
	}
	return output
}

func TestTheTillPageLeadsFromATokenToARedemption(t *testing.T) {
	t.Parallel()
	dir, postgres := checkoutWithBinary(t), testkit.Postgres(t)
	address := startDev(t, testkit.Binary(t), dir, "--data", ".data", "--postgres", postgres.URL())
	var blocks []string
	for _, match := range shellBlock.FindAllStringSubmatch(read(t, "docs/till.md"), -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "127.0.0.1:8080", address))
	}
	tokens, last := blocks[0], len(blocks)-1

	output := pasteAsShown(t, dir, nil, strings.Join(blocks[:last], ""))
	code := printedCode.FindStringSubmatch(output)
	if code == nil {
		t.Fatalf("no code is in:\n%s", output)
	}

	rig.Check(t, postgres.Kill())
	env := []string{"CODE=" + code[1]}
	paste(t, dir, env, tokens+`api $TILL /redemptions/check -d '{"code":"'$CODE'"}'`, `"status":503`)
	pasteAsShown(t, dir, env, tokens+blocks[last])
}
