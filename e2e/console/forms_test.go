package console_test

import (
	"strings"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/browser"
)

// insist sends a form until done holds. As an operator would, it sends again what a busy server
// has not confirmed.
func insist(b *browser.Tab, what string, send func(), done func() bool) {
	b.T.Helper()
	send()
	testkit.Eventually(b.T, what, func() bool {
		if strings.Contains(strings.ToLower(b.Text(".notice")), "not confirmed") {
			send()
		}
		return done()
	})
}

func dialogIsClosed(b *browser.Tab) func() bool {
	return func() bool { return b.Count("dialog") == 0 }
}

func save(b *browser.Tab, label string) {
	b.T.Helper()
	insist(b, "the dialog to close", func() { b.Click(label) }, dialogIsClosed(b))
}

func saveInVain(b *browser.Tab, label, refusal string) {
	b.T.Helper()
	insist(b, "the refusal "+refusal, func() { b.Click(label) }, func() bool { return strings.Contains(b.Text("dialog .notice"), refusal) })
}

// loseNextPost lets the page's next POST through, until the server has decided it, and loses the reply.
func loseNextPost(b *browser.Tab) {
	b.T.Helper()
	browser.Eval[bool](b, `() => {
		const send = window.fetch;
		window.fetch = async (path, call) => {
			if (call.method !== 'POST') return send(path, call);
			window.fetch = send;
			while ((await send(path, call)).status === 503);
			throw new TypeError('the reply is lost');
		};
		return true;
	}`)
}
