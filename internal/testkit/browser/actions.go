package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// Open loads an address of the server afresh.
func (b *Tab) Open(path string) {
	b.T.Helper()
	run(b, chromedp.Navigate("about:blank"))
	run(b, chromedp.Navigate(b.origin+path))
}

// Text is what can be seen of all elements that match.
func (b *Tab) Text(selector string) string {
	b.T.Helper()
	return Eval[string](b, `s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility())
		.map(e => e.innerText).join(' ').replace(/\s+/g, ' ')`, selector)
}

// See waits until the elements show every one of the texts.
func (b *Tab) See(selector string, texts ...string) {
	b.T.Helper()
	for _, text := range texts {
		testkit.Eventually(b.T, fmt.Sprintf("%s to show %q", selector, text), func() bool { return strings.Contains(b.Text(selector), text) })
	}
}

// SeeAtTill is See for the console's till. As a cashier would, it asks again when a busy server has left the answer open.
func (b *Tab) SeeAtTill(text string) {
	b.T.Helper()
	testkit.Eventually(b.T, fmt.Sprintf("the till to show %q", text), func() bool {
		answer := b.Text(".answer")
		switch {
		case strings.Contains(answer, text):
			return true
		case strings.HasPrefix(answer, "Cannot check now"):
			b.Click("Check")
		case strings.HasPrefix(answer, "Not confirmed"):
			b.Click("Try again")
		}
		return false
	})
}

// Count counts the elements that match, seen or not.
func (b *Tab) Count(selector string) int {
	b.T.Helper()
	return Eval[int](b, `s => document.querySelectorAll(s).length`, selector)
}

// AwaitCount waits until so many elements match.
func (b *Tab) AwaitCount(selector string, want int) {
	b.T.Helper()
	testkit.Eventually(b.T, fmt.Sprintf("%d of %s", want, selector), func() bool { return b.Count(selector) == want })
}

// Click activates the visible, enabled control with this label, in the dialog if one is open. It
// uses no coordinates, since a banner may move the page at any moment.
func (b *Tab) Click(label string) {
	b.T.Helper()
	testkit.Eventually(b.T, "a control labelled "+label, func() bool {
		return Eval[bool](b, `label => {
			const control = [...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button, summary')]
				.find(e => e.textContent === label && e.checkVisibility() && !e.disabled && !e.closest('[aria-busy]'));
			control?.click();
			return Boolean(control);
		}`, label)
	})
}

// Fill sets controls by name, in the dialog if one is open: name, value, name, value…
func (b *Tab) Fill(pairs ...string) {
	b.T.Helper()
	for i := 0; i < len(pairs); i += 2 {
		selector := fmt.Sprintf("dialog [name=%s], body:not(:has(dialog)) [name=%[1]s]", pairs[i])
		b.AwaitCount(selector, 1)
		Eval[bool](b, `(s, value) => {
			const control = document.querySelector(s);
			control.value = value;
			return ['input', 'change'].every(type => control.dispatchEvent(new Event(type, {bubbles: true})));
		}`, selector, pairs[i+1])
	}
}

// Press types on the keyboard.
func (b *Tab) Press(keys string) {
	b.T.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// HoldEnter sends what a keyboard does while Enter stays down after a first press.
func (b *Tab) HoldEnter(repeats int) {
	b.T.Helper()
	for range repeats {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
			Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true),
		})
		rig.Check(b.T, err)
	}
}

// SetZone moves the viewer to another time zone.
func (b *Tab) SetZone(zone string) {
	b.T.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	rig.Check(b.T, err)
}

// Focused is the name of the focused field, or else the focused element's text.
func (b *Tab) Focused() string {
	b.T.Helper()
	return Eval[string](b, `() => document.activeElement.name || document.activeElement.textContent`)
}

// TabTo presses the Tab key until the focus is on the control.
func (b *Tab) TabTo(name string) {
	b.T.Helper()
	for range 40 {
		if b.Press(kb.Tab); b.Focused() == name {
			return
		}
	}
	b.T.Fatalf("the Tab key does not reach %q", name)
}

// Download waits for a file. Chromium gives it its name once it is whole.
func (b *Tab) Download(name string) (content []byte) {
	b.T.Helper()
	testkit.Eventually(b.T, "the download of "+name, func() bool {
		content, _ = os.ReadFile(filepath.Join(b.downloads, name))
		return len(content) > 0
	})
	return content
}

// Review checks that the page fits a phone and a desktop, and takes their pictures if asked to.
func (b *Tab) Review(name string) {
	b.T.Helper()
	for _, width := range []int64{phoneWidth, desktopWidth} {
		run(b, chromedp.EmulateViewport(width, windowHeight))
		testkit.Eventually(b.T, fmt.Sprintf("%s to fit a width of %d", name, width), func() bool {
			return Eval[bool](b, `() => [document.documentElement, ...document.querySelectorAll('dialog, .card, .chart')]
				.every(e => e.scrollWidth <= e.clientWidth) &&
				[...document.querySelectorAll('.chart')].every(e => e.firstChild.clientWidth === e.clientWidth)`)
		})
		if *screenshotDir != "" {
			picture := run(b, chromedp.FullScreenshot(100))
			rig.Check(b.T, os.WriteFile(filepath.Join(*screenshotDir, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o644))
		}
	}
}
