package console_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

var screenshotDir = flag.String("screenshots", "", "save pictures of the console's states in this folder")

const (
	// viewerZone is eight hours ahead of UTC all year.
	viewerZone = "Asia/Shanghai"

	desktopWidth, phoneWidth, windowHeight = 1280, 360, 800
	actionTimeout                          = 2 * time.Minute
)

// browser is one tab. Its test fails on a script error, a breach of the Content-Security-Policy, a
// pop-up or a request to another host.
type browser struct {
	t                 *testing.T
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

func newBrowser(t *testing.T, origin string) *browser {
	t.Helper()
	b := &browser{t: t, origin: origin, downloads: t.TempDir(), faults: &faults{}}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.watch))
	t.Cleanup(closeTab)
	b.ctx = ctx

	rig.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, windowHeight)))
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: viewerZone})
	rig.Check(t, err)
	_, err = chromedp.Call(ctx, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en-GB"})
	rig.Check(t, err)
	_, err = chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads})
	rig.Check(t, err)
	return b
}

func (b *browser) watch(event any) {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		details, _ := json.Marshal(event.ExceptionDetails) // It was decoded from JSON.
		b.faults.add("exception: %.600s", details)
	case *runtime.EventConsoleAPICalled:
		b.faults.add("a call of console.%s", event.Type)
	case *page.EventJavascriptDialogOpening:
		b.faults.add("a pop-up: %s", event.Message)
	case *log.EventEntryAdded:
		// Chromium logs each refusal by the API, which the console has to expect.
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

// step runs a subtest in the same tab, and ends the test if it fails, since the next builds on it.
func (b *browser) step(name string, test func(*testing.T, *browser)) {
	passed := b.t.Run(name, func(t *testing.T) {
		tab := *b
		tab.t = t
		defer func() {
			for _, fault := range b.faults.take() {
				t.Error(fault)
			}
			if t.Failed() {
				t.Logf("the page reads:\n%.3000s", tab.text("body"))
			}
		}()
		test(t, &tab)
	})
	if !passed {
		b.t.FailNow()
	}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, actionTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	rig.Check(b.t, err)
	return value
}

// eval calls a JavaScript function with string arguments.
func eval[T any](b *browser, function string, args ...string) T {
	b.t.Helper()
	encoded, err := json.Marshal(append([]string{}, args...))
	rig.Check(b.t, err)
	return run(b, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise))
}

// open loads an address of the server afresh.
func (b *browser) open(path string) {
	b.t.Helper()
	run(b, chromedp.Navigate("about:blank"))
	run(b, chromedp.Navigate(b.origin+path))
}

// text is what can be seen of all elements that match.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility())
		.map(e => e.innerText).join(' ').replace(/\s+/g, ' ')`, selector)
}

// see waits until the elements show every one of the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		testkit.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, text), func() bool { return strings.Contains(b.text(selector), text) })
	}
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return eval[int](b, `s => document.querySelectorAll(s).length`, selector)
}

func (b *browser) awaitCount(selector string, want int) {
	b.t.Helper()
	testkit.Eventually(b.t, fmt.Sprintf("%d of %s", want, selector), func() bool { return b.count(selector) == want })
}

// click activates the visible, enabled control with this label, in the dialog if one is open. It
// uses no coordinates, since a banner may move the page at any moment.
func (b *browser) click(label string) {
	b.t.Helper()
	testkit.Eventually(b.t, "a control labelled "+label, func() bool {
		return eval[bool](b, `label => {
			const control = [...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button, summary')]
				.find(e => e.textContent === label && e.checkVisibility() && !e.disabled && !e.closest('[aria-busy]'));
			control?.click();
			return Boolean(control);
		}`, label)
	})
}

// insist sends a form until done holds. As an operator would, it sends again what a busy server
// has not confirmed.
func (b *browser) insist(what string, send func(), done func() bool) {
	b.t.Helper()
	send()
	testkit.Eventually(b.t, what, func() bool {
		if strings.Contains(strings.ToLower(b.text(".notice")), "not confirmed") {
			send()
		}
		return done()
	})
}

func (b *browser) dialogIsClosed() bool { return b.count("dialog") == 0 }

func (b *browser) save(label string) {
	b.t.Helper()
	b.insist("the dialog to close", func() { b.click(label) }, b.dialogIsClosed)
}

func (b *browser) saveInVain(label, refusal string) {
	b.t.Helper()
	b.insist("the refusal "+refusal, func() { b.click(label) }, func() bool { return strings.Contains(b.text("dialog .notice"), refusal) })
}

// fill sets controls by name: name, value, name, value…
func (b *browser) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		selector := fmt.Sprintf("[name=%s]", pairs[i])
		b.awaitCount(selector, 1)
		eval[bool](b, `(s, value) => {
			const control = document.querySelector(s);
			control.value = value;
			return ['input', 'change'].every(type => control.dispatchEvent(new Event(type, {bubbles: true})));
		}`, selector, pairs[i+1])
	}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// focused is the name of the focused field, or else the focused element's text.
func (b *browser) focused() string {
	b.t.Helper()
	return eval[string](b, `() => document.activeElement.name || document.activeElement.textContent`)
}

func (b *browser) tabTo(name string) {
	b.t.Helper()
	for range 40 {
		if b.press(kb.Tab); b.focused() == name {
			return
		}
	}
	b.t.Fatalf("the Tab key does not reach %q", name)
}

// download waits for a file. Chromium gives it its name once it is whole.
func (b *browser) download(name string) (content []byte) {
	b.t.Helper()
	testkit.Eventually(b.t, "the download of "+name, func() bool {
		content, _ = os.ReadFile(filepath.Join(b.downloads, name))
		return len(content) > 0
	})
	return content
}

// review checks that the page fits a phone and a desktop, and takes their pictures if asked to.
func (b *browser) review(name string) {
	b.t.Helper()
	for _, width := range []int64{phoneWidth, desktopWidth} {
		run(b, chromedp.EmulateViewport(width, windowHeight))
		testkit.Eventually(b.t, fmt.Sprintf("%s to fit a width of %d", name, width), func() bool {
			return eval[bool](b, `() => [document.documentElement, ...document.querySelectorAll('dialog, .card, .chart')]
				.every(e => e.scrollWidth <= e.clientWidth) &&
				[...document.querySelectorAll('.chart')].every(e => e.firstChild.clientWidth === e.clientWidth)`)
		})
		if *screenshotDir != "" {
			picture := run(b, chromedp.FullScreenshot(100))
			rig.Check(b.t, os.WriteFile(filepath.Join(*screenshotDir, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o644))
		}
	}
}
