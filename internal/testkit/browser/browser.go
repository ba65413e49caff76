// Package browser drives headless Chromium for the tests of pages.
package browser

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"voucherd/internal/testkit/rig"
)

var screenshotDir = flag.String("screenshots", "", "save pictures of the pages in this folder")

const (
	// Zone is eight hours ahead of UTC all year.
	Zone = "Asia/Shanghai"

	desktopWidth, phoneWidth, windowHeight = 1280, 360, 800
	actionTimeout                          = 2 * time.Minute
)

// Tab is one tab. Its test fails on a script error, a breach of the Content-Security-Policy, a
// pop-up or a request to another host.
type Tab struct {
	T                 *testing.T
	ctx               context.Context
	origin, downloads string
	faults            *faults
}

type faults struct {
	sync.Mutex
	seen []string
}

func (f *faults) add(format string, args ...any) {
	f.Lock()
	defer f.Unlock()
	f.seen = append(f.seen, fmt.Sprintf(format, args...))
}

func (f *faults) take() []string {
	f.Lock()
	defer f.Unlock()
	seen := f.seen
	f.seen = nil
	return seen
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("chromium is not on PATH; install it with: scripts/require.sh chromium")
	return ""
}

// Start opens a tab that may only reach the origin.
func Start(t *testing.T, origin string) *Tab {
	t.Helper()
	b := &Tab{T: t, origin: origin, downloads: t.TempDir(), faults: &faults{}}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.watch))
	t.Cleanup(closeTab)
	b.ctx = ctx

	rig.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, windowHeight)))
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: Zone})
	rig.Check(t, err)
	_, err = chromedp.Call(ctx, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en-GB"})
	rig.Check(t, err)
	_, err = chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads})
	rig.Check(t, err)
	return b
}

func (b *Tab) watch(event any) {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(event.ExceptionDetails) // It was decoded from JSON.
		b.faults.add("exception: %.600s", details)
	case *runtime.EventConsoleAPICalled:
		b.faults.add("a call of console.%s", event.Type)
	case *page.EventJavascriptDialogOpening:
		b.faults.add("a pop-up: %s", event.Message)
	case *log.EventEntryAdded:
		// Chromium logs each refusal by the API, which a page has to expect.
		refusal := event.Entry.Source == "network" && strings.HasPrefix(event.Entry.URL, b.origin+"/v1/")
		if event.Entry.Level == "error" && !refusal {
			b.faults.add("%s error: %s %s", event.Entry.Source, event.Entry.Text, event.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		// Chromium draws its own date picker's icon from a data address.
		address := strings.TrimPrefix(event.Request.URL, "blob:")
		if !strings.HasPrefix(address, b.origin+"/") && !strings.HasPrefix(address, "data:") {
			b.faults.add("a request to %s", address)
		}
	}
}

// TakeFaults returns what would fail the step, and forgets it.
func (b *Tab) TakeFaults() []string { return b.faults.take() }

// Step runs a subtest in the same tab, and ends the test if it fails, since the next builds on it.
func (b *Tab) Step(name string, test func(*testing.T, *Tab)) {
	passed := b.T.Run(name, func(t *testing.T) {
		tab := *b
		tab.T = t
		defer func() {
			for _, fault := range b.faults.take() {
				t.Error(fault)
			}
			if t.Failed() {
				t.Logf("the page reads:\n%.3000s", tab.Text("body"))
			}
		}()
		test(t, &tab)
	})
	if !passed {
		b.T.FailNow()
	}
}

func run[T any](b *Tab, action chromedp.Action[T]) T {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, actionTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	rig.Check(b.T, err)
	return value
}

// Eval calls a JavaScript function with string arguments.
func Eval[T any](b *Tab, function string, args ...string) T {
	b.T.Helper()
	encoded, err := json.Marshal(append([]string{}, args...))
	rig.Check(b.T, err)
	return run(b, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise))
}
