package follow

import (
	"cmp"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/receiver"
	"voucherd/internal/testkit/rig"
)

func TestAKillRepeatsOnlyWhatWasNotWrittenDown(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const passing = 150
		r := receiver.New(t)
		var answered atomic.Int64
		killed := make(chan struct{})
		r.Answer(func(receiver.Hook, http.Header) int {
			if answered.Add(1) > passing {
				<-killed
				return 0
			}
			return http.StatusOK
		})
		api, victim := d.Serve(r.Flags("--roles", "api,projector")...), d.Prepare(r.Flags("--roles", "webhooks")...)
		create(api, "sale")
		sell(t, api, "sale", crowd("buyer", 200), "pay")
		victim.Start()
		// The first events are written down, though later ones of their batch still hang.
		awaitEndpoint(t, api, r, "part of the way", func(e endpoint) bool { return e.Lag == 401-passing })
		victim.Kill()
		close(killed)
		awaitState(t, api, r, "unattended")
		r.Answer(receiver.Always(http.StatusOK)) // Any earlier, it could accept a request that the victim had sent.

		d.Serve(r.Flags("--roles", "webhooks")...)
		rig.MustEqual(t, "repeats", awaitEvents(t, api, r, stored(d)), 0)
		wantInOrder(t, r)
	})
}

// trade leaves the receiver with some events, and owed others.
func trade(t *testing.T, api *rig.Instance, r *receiver.Receiver, name string) {
	t.Helper()
	create(api, name)
	sell(t, api, name, crowd("early", 5), "pay")
	testkit.Eventually(t, "the early events", func() bool {
		return len(slices.DeleteFunc(slices.Clone(r.Accepted()), func(h receiver.Hook) bool { return h.Event.Voucher != name })) == 11
	})
	awaitRest(t, api, r)
	r.Answer(receiver.Always(http.StatusServiceUnavailable))
	sell(t, api, name, crowd("late", 5), "pay")
}

func TestNoChangeOfTheStoresSkipsOrRepeatsAnEvent(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		earlier := d.Serve()
		create(earlier, "before")
		earlier.Stop()

		r := receiver.New(t)
		changes := []struct {
			name string
			make func()
		}{
			{"flush", d.FlushGate},
			{"replay", func() { d.MustRun(0, "replay") }},
			{"restore", func() {
				export := d.ExportLog()
				d.RemoveLog()
				d.MustRun(0, "log", "import", export)
			}},
			{"broker", func() {
				export, other := d.ExportLog(), rig.New(t, d.OtherBroker())
				d.Broker, d.Log, d.LogURL = other.Broker, other.Log, other.LogURL
				d.MustRun(0, "log", "import", export)
			}},
		}
		for _, change := range changes {
			api := d.Serve(r.Flags()...)
			trade(t, api, r, change.name)
			api.Stop()
			unwatched := d.Serve("--roles", "api") // Its events are in the log alone.
			sell(t, unwatched, change.name, crowd("unwatched", 5))
			unwatched.Stop()

			change.make()
			r.Answer(receiver.Always(http.StatusOK))
			api = d.Serve(r.Flags()...)
			sell(t, api, change.name, crowd("after", 5))
			rig.MustEqual(t, "repeats after the "+change.name, awaitEvents(t, api, r, stored(d)[1:]), 0)
			api.Stop()
		}
		wantInOrder(t, r)
	})
}

func TestARecoveryIsSentWithoutItsRestatementsUnlessTheyAreAskedFor(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		usual, asking := receiver.New(t), receiver.New(t)
		api := d.Serve(usual.Flags()...)
		other := d.Serve(asking.Flags("--webhook-types", "OrderRestated")...)
		create(api, "sale")
		restoreOlder := d.BackUpLogFolder()
		sell(t, api, "sale", crowd("lost", 3), "pay")
		lost := stored(d)
		awaitEvents(t, api, usual, lost)
		awaitRest(t, other, asking)
		d.AwaitProjected("sale")
		restoreOlder()
		d.MustRun(0, "reconcile", "--recover")

		testkit.Eventually(t, "the sale to go on", func() bool { return api.Order("sale", "after", "key").Outcome() == "201" })
		now := stored(d)
		isRestated := func(event string) bool { return strings.Contains(event, `"OrderRestated"`) }
		rig.MustEqual(t, "repeats", awaitEvents(t, api, usual, slices.Concat(lost, slices.DeleteFunc(slices.Clone(now[1:]), isRestated))), 0)
		restated := slices.DeleteFunc(now, func(event string) bool { return !isRestated(event) })
		rig.MustEqual(t, "restatements", len(restated), 3)
		awaitEvents(t, api, asking, restated)
	})
}

func TestLostProgressIsSaidAndWaitsForAResend(t *testing.T) {
	t.Parallel()
	losePostgres := func(d *rig.Deployment) { d.DB().MustExec(`DROP SCHEMA voucherd CASCADE`) }
	for name, lose := range map[string]func(*rig.Deployment){
		"Postgres": func(d *rig.Deployment) {
			losePostgres(d)
			d.MustRun(0, "replay")
			d.DB().MustExec(`UPDATE voucherd.webhook_origin SET begun_at = begun_at - interval '2 days'`) // Only the note can tell.
		},
		"every store": func(d *rig.Deployment) {
			export := d.ExportLog()
			losePostgres(d)
			d.FlushGate()
			d.RemoveLog()
			d.MustRun(0, "log", "import", export)
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
				r := receiver.New(t)
				api := d.Serve(r.Flags()...)
				trade(t, api, r, "sale")
				api.Stop()
				latest := slices.MaxFunc(r.Accepted(), func(a, b receiver.Hook) int { return cmp.Compare(a.Event.Version, b.Event.Version) })
				lose(d)

				r.Answer(receiver.Always(http.StatusOK))
				tries := r.Tries()
				api = d.Serve(r.Flags()...)
				sell(t, api, "sale", crowd("after", 3))
				awaitState(t, api, r, "lost")
				api.AwaitLogs(t, "voucherd webhooks resend --since")
				rig.Mentions(t, d.MustRun(1, "webhooks", "status").Stdout, "has lost its progress")
				d.MustRun(1, "webhooks", "resend", "--parked")
				d.MustRun(1, "webhooks", "resend", "--since", "now") // It may be meant for another endpoint.
				rig.MustEqual(t, "requests while it is lost", r.Tries(), tries)

				d.MustRun(0, "webhooks", "resend", "--since", latest.Event.At.Add(time.Microsecond).Format(time.RFC3339Nano))
				rig.MustEqual(t, "repeats", awaitEvents(t, api, r, stored(d)), 0)
			})
		})
	}
}

func TestHistoryThatIsImportedAfterTheFirstStartIsNotMailedInSilence(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		sample, err := filepath.Abs("../maintenance/testdata/format1/export.jsonl")
		rig.Check(t, err)
		r := receiver.New(t)
		api := d.Serve(r.Flags()...)
		awaitRest(t, api, r)
		api.Stop()
		d.MustRun(0, "log", "import", sample)

		api = d.Serve(r.Flags()...)
		awaitState(t, api, r, "lost")
		rig.MustEqual(t, "requests", r.Tries(), 0)
		d.MustRun(0, "webhooks", "resend", "--since", "2025-11-11T03:00:00Z")
		wanted := slices.DeleteFunc(stored(d), func(event string) bool { return !strings.Contains(event, `"at":"2025-11-11T03:`) })
		rig.MustEqual(t, "repeats", awaitEvents(t, api, r, wanted), 0)
	})
}

func TestAResendKeepsTheOrderOfEventsThatWereQueued(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	api := d.Serve(r.Flags()...)
	create(api, "sale")
	id := rig.Retry(func() rig.Reply { return api.Order("sale", "ann", "key") }).Want(t, "201").Get("id")
	awaitEvents(t, api, r, stored(d))
	var orderedAgain atomic.Bool
	r.Answer(func(hook receiver.Hook, _ http.Header) int {
		if hook.Type == "VoucherOrdered" {
			orderedAgain.Store(true)
		}
		if hook.Type == "OrderPaid" && !orderedAgain.Load() { // As a receiver would that has lost the order.
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	rig.Retry(func() rig.Reply { return api.Step("sale", id, "pay") }).Want(t, "200")
	awaitState(t, api, r, "failing")
	d.MustRun(0, "webhooks", "resend", "--since", "2020-01-01T00:00:00Z")
	awaitEvents(t, api, r, stored(d))
}

func TestAnEndpointThatIsAddedWhilePostgresIsDownMissesNothing(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		earlier := d.Serve()
		create(earlier, "sale")
		earlier.Stop()

		r := receiver.New(t)
		blind := d.Serve(r.Flags("--postgres", "postgres://"+testkit.FreeAddress(t)+"/none")...)
		sell(t, blind, "sale", crowd("buyer", 3))
		rig.MustEqual(t, "the status", get(blind, "/v1/status").Get("webhooks"), "null")
		blind.Kill()
		rig.MustEqual(t, "repeats", awaitEvents(t, d.Serve(r.Flags()...), r, stored(d)[1:]), 0)
	})
}

func TestAResendRefusesWhatItCannotDo(t *testing.T) {
	d, r := rig.AnyBroker(t), receiver.New(t)
	api := d.Serve()
	rig.Mentions(t, d.MustRun(0, "webhooks", "status").Stdout, "no endpoints")
	rig.Mentions(t, d.MustRun(1, "webhooks", "resend", "--parked").Stderr, "knows no endpoint")
	d.Serve(r.Flags()...)
	awaitRest(t, api, r)
	rig.Mentions(t, d.MustRun(1, "webhooks", "resend", "--parked", "--webhook-url", r.URL+"-typo").Stderr, "does not know")
	for _, since := range []string{"yesterday", "2026-12-25T10:00", "2999-01-01T00:00:00Z"} {
		rig.Mentions(t, d.MustRun(1, "webhooks", "resend", "--since", since).Stderr, "--since")
	}
	rig.Mentions(t, d.MustRun(2, "webhooks", "resend").Stderr, "--since", "--parked")
}
