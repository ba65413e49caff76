package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/creack/pty"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// paste runs a line in a shell on a terminal, and returns what the terminal shows.
func paste(t *testing.T, line string, env ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", line)
	shell.Dir = t.TempDir()
	shell.Env = append(append(os.Environ(), "TERM=dumb", "PAGER=cat", "no_proxy=*", "HOME="+shell.Dir), env...)
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 100, Cols: 250})
	rig.Check(t, err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // On Linux the end is an error.
	if err := shell.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, shown)
	}
	return string(shown)
}

func TestNATSCLIShowsEventsAndLag(t *testing.T) {
	d := rig.AnyBroker(t)
	nats := func(command string) string {
		return paste(t, `"$CLI" --timeout 30s --server `+d.LogURL+" "+command, "CLI="+testkit.NATSCLI(t))
	}
	// The columns are ack pending, redelivered and unprocessed.
	awaitLag := func(unprocessed string) {
		row := regexp.MustCompile(`projector .* 0 +\S +0 +\S +` + unprocessed + `\b`)
		testkit.Eventually(t, "a lag of "+unprocessed, func() bool { return row.MatchString(nats("consumer report VOUCHERS")) })
	}
	s, worker := serve(d, "--roles", "api"), serve(d, "--roles", "projector")
	s.flash("xmas", 100)
	d.AwaitProjected("xmas")
	rig.Equal(t, "the exit status", worker.Stop(), 0)
	id := s.win(t, "xmas", "alice")
	s.win(t, "xmas", "bob")
	s.win(t, "xmas", "carol")

	contains(t, nats("stream view VOUCHERS"), "vouchers.xmas.ordered", `"type":"VoucherOrdered"`, `"remaining":99`, `"order_id":"`+id+`"`, `"user_id":"alice"`)
	awaitLag("3")
	worker.Start()
	awaitLag("0")
}
