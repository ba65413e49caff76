package follow

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

func TestAnEndpointGetsEveryEventFromItsFirstStartOnceAndInOrder(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		earlier := d.Serve()
		create(earlier, "old")
		sell(t, earlier, "old", crowd("early", 3))
		rig.MustEqual(t, "the status without endpoints", get(earlier, "/v1/status").Get("webhooks"), "[]")
		before := len(stored(d))

		r := receiver.New(t)
		first, second := d.Serve(r.Flags()...), d.Serve(r.Flags()...)
		create(first, "new")
		sell(t, first, "old", crowd("buyer", 60), "pay", "redeem")
		sell(t, second, "new", crowd("buyer", 60), "pay", "refund")
		d.Publish("new", []byte("not an event"))
		rig.MustEqual(t, "repeats", awaitEvents(t, earlier, r, stored(d)[before:]), 0)
		wantInOrder(t, r)
		rig.Mentions(t, d.MustRun(0, "webhooks", "status").Stdout, r.URL, "ok")

		d.MustRun(0, "webhooks", "resend", "--since", "2020-01-01T00:00:00Z")
		events := stored(d)
		rig.MustEqual(t, "repeats after a resend", awaitEvents(t, earlier, r, events), len(events)-before)
	})
}

func TestAnEndpointThatIsDownLosesNothingAndHoldsUpNobody(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const buyers = 3500 // More than the queue takes.
		down, up := receiver.New(t), receiver.New(t)
		down.Answer(receiver.Always(0))
		api := d.Serve(down.Flags("--webhook-url", up.URL)...)
		create(api, "sale")
		sell(t, api, "sale", crowd("buyer", buyers))
		events := stored(d)
		rig.MustEqual(t, "repeats at the other endpoint", awaitEvents(t, api, up, events), 0)
		d.AwaitProjected("sale")
		awaitEndpoint(t, api, down, "failing and behind", func(e endpoint) bool { return e.State == "failing" && e.Lag >= buyers && e.LastError != "" })
		var queued int
		rig.Check(t, d.DB().Get(&queued, `SELECT count(*) FROM voucherd.webhook_queue`))
		if queued > 3000 || down.Tries() > 300 {
			t.Fatalf("%d events are queued, and the endpoint has had %d requests", queued, down.Tries())
		}

		down.Answer(receiver.Always(http.StatusOK))
		api.Stop() // The next probe may be half a minute away.
		api.Start()
		api.AwaitReady()
		rig.MustEqual(t, "repeats", awaitEvents(t, api, down, events), 0)
	})
}

func TestARefusedEventIsParkedAndCanBeSentAgain(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	r.Answer(refusing("mallory"))
	api := d.Serve(r.Flags()...)
	create(api, "sale")
	sell(t, api, "sale", []string{"mallory"}, "pay")
	testkit.Eventually(t, "the first refusal", func() bool { return r.Tries() >= 2 })
	sell(t, api, "sale", []string{"ann"})

	awaitEndpoint(t, api, r, "rid of it", func(e endpoint) bool { return e.Parked == 1 && e.Lag == 0 })
	var types []string
	for _, hook := range r.Accepted() {
		types = append(types, hook.Type+" "+hook.Event.User)
	}
	rig.MustEqual(t, "accepted", strings.Join(types, ", "), "VoucherCreated , VoucherOrdered ann, OrderPaid mallory")
	awaitMetric(t, api, fmt.Sprintf(`webhook_parked_events{endpoint=%q} 1`, r.URL))
	rig.Mentions(t, d.MustRun(1, "webhooks", "status").Stdout, "evt_sale_2_", "500 Internal Server Error")
	rig.Mentions(t, d.MustRun(1, "webhooks", "status", "--json").Stdout, `"parked":1`, `"id":"evt_sale_2_`)

	tries := r.Tries()
	rig.Mentions(t, d.MustRun(0, "webhooks", "resend", "--parked").Stdout, "again: 1.")
	testkit.Eventually(t, "another refusal", func() bool { return r.Tries() > tries })
	r.Answer(receiver.Always(http.StatusOK))
	d.DB().MustExec(`UPDATE voucherd.webhook_queue SET retry_at = retry_at - interval '1 hour'`) // It is tried every hour.
	rig.MustEqual(t, "repeats", awaitEvents(t, api, r, stored(d)), 0)
	awaitEndpoint(t, api, r, "without parked events", func(e endpoint) bool { return e.Parked == 0 })
}

func TestGoneDisablesAnEndpointUntilAResend(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	r.Answer(receiver.Always(http.StatusGone))
	api := d.Serve(r.Flags()...)
	create(api, "sale")
	awaitState(t, api, r, "disabled")
	r.Answer(receiver.Always(http.StatusOK))
	api.Kill()
	api.Start()
	api.AwaitReady()
	sell(t, api, "sale", crowd("buyer", 3))
	awaitMetric(t, api, fmt.Sprintf(`webhook_stopped{endpoint=%q} 1`, r.URL))
	rig.Mentions(t, d.MustRun(1, "webhooks", "status").Stdout, "410 Gone")
	rig.MustEqual(t, "requests", r.Tries(), 1)

	d.MustRun(0, "webhooks", "resend", "--since", "now")
	rig.MustEqual(t, "repeats", awaitEvents(t, api, r, stored(d)), 0)
}

func TestRetryAfterIsHeededAndARedirectIsNotFollowed(t *testing.T) {
	d, r, elsewhere := rig.AnyBroker(t), receiver.New(t), receiver.New(t)
	var askedToWait atomic.Pointer[time.Time]
	r.Answer(func(_ receiver.Hook, header http.Header) int {
		switch asked := askedToWait.Load(); {
		case r.Tries() == 1:
			header.Set("Location", elsewhere.URL)
			return http.StatusTemporaryRedirect
		case asked == nil:
			askedToWait.Store(new(time.Now()))
			header.Set("Retry-After", "3")
			return http.StatusServiceUnavailable
		case time.Since(*asked) < 3*time.Second:
			t.Errorf("it came again after %s", time.Since(*asked))
		}
		return http.StatusAccepted
	})
	api := d.Serve(r.Flags()...)
	create(api, "sale")
	awaitEvents(t, api, r, stored(d))
	rig.MustEqual(t, "requests", r.Tries(), 3)
	rig.MustEqual(t, "requests elsewhere", elsewhere.Tries(), 0)
}

func TestTypesSelectEventsAndFreeAQueue(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	r.Answer(receiver.Always(http.StatusServiceUnavailable))
	api := d.Serve(r.Flags()...)
	create(api, "sale")
	sell(t, api, "sale", crowd("early", 2), "pay")
	awaitState(t, api, r, "failing")
	api.Stop()

	r.Answer(receiver.Always(http.StatusOK))
	api = d.Serve(r.Flags("--webhook-types", "orderpaid, OrderRefunded")...)
	sell(t, api, "sale", crowd("late", 2), "pay")
	awaitEvents(t, api, r, slices.DeleteFunc(stored(d), func(event string) bool { return !strings.Contains(event, "OrderPaid") }))
}

func TestCredentialsAreSentAndNeverShownAndCanChange(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	with := func(password string) string {
		return strings.Replace(r.URL, "://", "://the-user:"+password+"@", 1) + "?token=the-token"
	}
	r.Answer(func(hook receiver.Hook, _ http.Header) int {
		if _, password, _ := hook.Request.BasicAuth(); password != "the-new-password" || hook.Request.URL.RawQuery != "token=the-token" {
			return 0
		}
		return http.StatusOK
	})
	old := d.Serve("--webhook-url", with("the-old-password"), "--webhook-secret", receiver.Secret)
	create(old, "sale")
	awaitState(t, old, r, "failing")
	shown := get(old, "/v1/status").String() + string(get(old, "/metrics").Body) + d.MustRun(0, "webhooks", "status").String()
	old.Stop()

	newSecret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a secret that the receiver lacks"))
	api := d.Serve("--webhook-url", with("the-new-password"), "--webhook-secret", newSecret, "--second-webhook-secret", receiver.Secret)
	awaitEvents(t, api, r, stored(d))
	shown += old.Logs() + api.Logs() + d.MustRun(0, "webhooks", "resend", "--parked", "--webhook-url", with("the-password")).String()
	rig.Mentions(t, shown, "a webhook has failed")
	for _, secret := range []string{"the-user", "-password", "the-token", receiver.Secret} {
		if at := strings.Index(shown, secret); at >= 0 {
			t.Errorf("it shows %s", shown[max(0, at-200):at+len(secret)])
		}
	}
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	t.Parallel()
	const url = "http://127.0.0.1:1/hooks"
	for _, row := range []struct {
		says  string
		flags []string
	}{
		{"--webhook-secret", []string{"--webhook-url", url}},
		{"--webhook-secret", []string{"--webhook-secret", "aHVudGVyMg=="}},
		{"--webhook-secret", []string{"--webhook-secret", "whsec_hunter2!"}},
		{"--webhook-secret", []string{"--webhook-secret", "whsec_"}},
		{"--second-webhook-secret", []string{"--second-webhook-secret", "hunter2"}},
		{"--webhook-types", []string{"--webhook-types", "OrderPaid,OrderEaten"}},
		{"--webhook-url", []string{"--webhook-url", "ftp://ann:hunter2@127.0.0.1/hooks"}},
		{"--webhook-url", []string{"--webhook-url", "127.0.0.1/hooks"}},
		{"--webhook-url", []string{"--webhook-url", "http://ann:hunter2/x@127.0.0.1/hooks"}},
		{"--webhook-url", []string{"--webhook-url", "http://localhost:1/hunter2@127.0.0.1/hooks"}},
		{"not commas", []string{"--webhook-url", url + "," + url + "2"}},
		{"twice", []string{"--webhook-url", url, "--webhook-url", "http://ann:hunter2@127.0.0.1:1/hooks"}},
	} {
		closed := testkit.FreeAddress(t)
		stores := []string{"--redis", "redis://" + closed, "--nats", closed, "--postgres", "postgres://" + closed + "/none"}
		result := rig.Run(t, "", slices.Concat([]string{"serve", "--admin-key", rig.AdminKey}, stores, row.flags)...)
		if result.Exit != 1 || !strings.Contains(result.Stderr, row.says) || strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("%q: exit %d\n%s", row.flags, result.Exit, result)
		}
	}
}
