// Package manual tests what an operator is given: the commands in the manual, help,
// doctor, loadtest, metrics, alerts and the release archive.
package manual

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const root = "../.."

func TestMain(m *testing.M) { testkit.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	rig.Check(t, err)
	return string(text)
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// blocksOf returns a page's shell blocks by the heading that they stand under.
func blocksOf(t *testing.T, path string) map[string][]string {
	blocks := map[string][]string{}
	for section := range strings.SplitSeq(read(t, path), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
			blocks[heading] = append(blocks[heading], match[1])
		}
	}
	return blocks
}

// paste runs a block in a terminal, as a reader would, and fails unless its output has each text.
func paste(t *testing.T, dir string, env []string, block string, wants ...string) string {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", block)
	shell.Dir, shell.Env = dir, slices.Concat(rig.Command(t, dir).Env, env)
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 60, Cols: 200})
	rig.Check(t, err)
	defer terminal.Close()
	var output bytes.Buffer
	_, _ = io.Copy(&output, terminal) // A terminal ends with an error.
	if err := shell.Wait(); err != nil {
		t.Fatalf("%s\n%v\n%s", block, err, &output)
	}
	wantAll(t, output.String(), wants...)
	return output.String()
}

func wantAll(t *testing.T, output string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Fatalf("%q is not in:\n%s", want, output)
		}
	}
}

// startDev runs `dev` from the given binary until the test ends, and returns its address.
func startDev(t *testing.T, binary, dir string, flags ...string) string {
	address := testkit.FreeAddress(t)
	dev := rig.Command(t, dir, append([]string{"dev", "--listen", address}, flags...)...)
	var output bytes.Buffer
	dev.Path, dev.Stdout, dev.Stderr = binary, &output, &output
	rig.Check(t, dev.Start())
	t.Cleanup(func() {
		_ = dev.Process.Signal(syscall.SIGINT)
		if err := dev.Wait(); err != nil || t.Failed() {
			t.Errorf("dev: %v\n%s", err, &output)
		}
	})
	client := rig.NewClient(t, "http://"+address)
	testkit.Eventually(t, "dev to sell", func() bool { return client.Voucher("demo").Outcome() == "200" })
	return address
}

// checkoutWithBinary returns a folder that has bin/voucherd, as a checkout does after `make build`.
func checkoutWithBinary(t *testing.T) string {
	dir := t.TempDir()
	rig.Check(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
	rig.Check(t, os.Symlink(testkit.Binary(t), filepath.Join(dir, "bin", "voucherd")))
	return dir
}

func TestTheReadmeLeadsToAnOrderInPostgres(t *testing.T) {
	t.Parallel()
	dir, binary := checkoutWithBinary(t), testkit.Binary(t)
	blocks := blocksOf(t, "README.md")["Run it"]
	if len(blocks) != 3 {
		t.Fatalf("the README has %d blocks, and this test knows three", len(blocks))
	}
	// The first block runs this test, so it is only asked what it would do.
	paste(t, root, nil, strings.ReplaceAll(blocks[0], "make ", "make -n "), `bin/voucherd dev --data ".data"`, "go test")

	here := strings.NewReplacer("127.0.0.1:8080", startDev(t, binary, dir, "--data", ".data"))
	paste(t, dir, nil, here.Replace(blocks[1]), `"user_id":"alice","status":"unpaid"`, `"remaining":99`)
	testkit.Eventually(t, "the order to be listed", func() bool {
		return strings.Contains(paste(t, dir, nil, here.Replace(blocks[1]), "already_ordered"), `"items":[{"id":"`)
	})
	// Nobody watches here, so the crowd need not take a minute.
	hurried := strings.Replace(here.Replace(blocks[2]), "--rate 200", "--rate 2000", 1)
	paste(t, dir, nil, hurried, "9000 units, 12000 buyers", "sold_out", "p99", "PASS")
}

func TestTheRunbooksCommandsWork(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		i := d.Serve()
		i.Create(`{"id":"xmas","title":"t","stock":5}`)
		rig.Retry(func() rig.Reply { return i.Order("xmas", "alice", "key") }).Want(t, "201")
		d.AwaitProjected("xmas")

		env := append(terminalOf(t, d), "NATS_URL="+d.LogURL, "LOG_REDIS="+d.LogURL, "API="+i.URL, "VOUCHER=xmas", "VOUCHERD_ADMIN_KEY="+rig.AdminKey,
			"VOUCHERD_STAFF_SECRET="+rig.StaffSecret)
		blocks := blocksOf(t, "docs/runbook.md")
		next := func(heading string, wants ...string) {
			t.Helper()
			if output := paste(t, d.Dir, env, blocks[heading][0], wants...); strings.Contains(output, "deprecated") {
				t.Errorf("a command under %q is deprecated:\n%s", heading, output)
			}
			blocks[heading] = blocks[heading][1:]
		}
		const onJetStream, onRedis = "Look at the log: JetStream", "Look at the log: Redis Streams"

		next("Before a sale", "Failures: 0", "4 left at v2")
		next("Stop a sale", `"status":"paused"`)
		i.Order("xmas", "bob").Want(t, "paused")
		if d.Broker == rig.JetStream {
			delete(blocks, onRedis)
			next(onJetStream, "vouchers.xmas.ordered", `"type":"VoucherOrdered"`, `"reason":"wrong price"`, "projector", "Unprocessed")
			next(onJetStream)
			rig.Check(t, d.JetStream().DeleteStream(t.Context(), "VOUCHERS"))
			next(onJetStream, "Restored")
		} else {
			delete(blocks, onJetStream)
			next(onRedis, "VoucherOrdered", "projector", "lag", "log-backup.rdb")
		}
		rig.Retry(func() rig.Reply { return i.Patch("xmas", `{"paused":false}`) }).Want(t, "200")
		rig.Retry(func() rig.Reply { return i.Order("xmas", "bob", "key") }).Want(t, "201")
		d.AwaitProjected("xmas")
		next("Look at the log: either broker", `"user_id":"bob"`, "Every invariant holds")
		next("Metrics")
		token, err := os.ReadFile(filepath.Join(d.Dir, "prometheus.token"))
		rig.Check(t, err)
		i.Do(rig.Request{Path: "/metrics", Key: strings.TrimSpace(string(token))}).Want(t, "200")

		delete(blocks, "# Runbook")   // It sets the variables.
		delete(blocks, "Every night") // These two have a test of their own.
		delete(blocks, "Drills")
		for heading, left := range blocks {
			if len(left) > 0 {
				t.Errorf("a block under %q was not run", heading)
			}
		}
	})
}

func TestEveryCommandHasAnExample(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"dev", "serve", "reconcile", "replay", "log", "log backup", "log export", "log import", "log verify", "draw verify", "webhooks status", "webhooks resend", "loadtest", "doctor", "token", "version"} {
		help := rig.Run(t, "", append(strings.Fields(command), "--help")...)
		if _, example, _ := strings.Cut(help.Stdout, "Example"); help.Exit != 0 || !strings.Contains(example, "voucherd "+command) {
			t.Errorf("%s has no example:\n%s", command, help)
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	rig.Check(t, err)
	for _, page := range append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		text, err := os.ReadFile(page)
		rig.Check(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^:)#]+)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			path := filepath.Join(filepath.Dir(page), link[1])
			_, err := os.Stat(path)
			target, _ := os.ReadFile(path) // It may be a folder.
			if err != nil || link[2] != "" && !anchors(string(target))[link[2]] {
				t.Errorf("%s links to %s", page, link[0])
			}
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(page string) map[string]bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	found := map[string]bool{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		found[strings.ReplaceAll(words, " ", "-")] = true
	}
	return found
}
