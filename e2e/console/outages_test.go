package console_test

import (
	"strings"
	"testing"

	"voucherd/eventstore"
	"voucherd/internal/testkit/browser"
	"voucherd/internal/testkit/rig"
)

func (s *shop) ridesOutRedis(t *testing.T, b *browser.Tab) {
	rig.Check(t, s.Gate.Kill())
	b.See(".alarm", "Redis is down", "Lists, order search and settlement still work")
	b.See(".notice", "The voucher cannot be read")
	b.Click("Pause sale")
	b.See(".notice", "The pause is not confirmed")
	if page := b.Text("body"); strings.Contains(page, "Idempotency-Key") {
		t.Error("the page has advice for programs")
	}
	b.Review("redis-down")

	rig.Check(t, s.Gate.Start(t.Context()))
	b.See(".notice", "your pause did not take effect")
	b.AwaitCount(".alarm", 0)
	b.AwaitCount(".notice", 1)
	pause(b, func() { b.Click("Pause sale") })
	b.AwaitCount(".notice", 0)
	b.Click("Vouchers")
}

func (s *shop) pausesWithoutPostgres(t *testing.T, b *browser.Tab) {
	s.postgres.Refuse(true)
	s.postgres.Cut()
	b.See(".notice", "Postgres is down", "The list cannot be read")
	b.Review("postgres-down")
	b.Fill("open", "dinner")
	b.Click("Open")
	b.See(stores, "Not checked", "Unreachable")
	pause(b, func() { b.Click("Pause sale") })
	s.order(t, "dinner", "too-late", "paused")

	s.postgres.Refuse(false)
	b.See(stores, "In agreement")
	b.AwaitCount(".notice", 0)
}

func (s *shop) showsADrift(t *testing.T, b *browser.Tab) {
	_, err := s.DB().Exec(`DELETE FROM voucherd.orders WHERE user_id = 'buyer-0'`)
	rig.Check(t, err)
	b.See(".alarm", "Drift", "40 order rows", "voucherd reconcile --voucher dinner --repair")
	b.Review("drift")
	s.MustRun(0, "reconcile", "--voucher", "dinner", "--repair")
	b.AwaitCount(".alarm", 0)
}

func (s *shop) showsAHalt(t *testing.T, b *browser.Tab) {
	events := s.Events("dinner")
	forged := events[1]
	forged.Version, forged.At = int64(len(events))+1, events[len(events)-1].At
	s.forgedAt = s.Publish("dinner", eventstore.Encode(&forged)) // Its remaining does not follow.
	b.See(".alarm", "Halted: dinner", "voucherd reconcile --voucher dinner")
	b.See(status, "Halted")
	b.See(stores, "State Halted")
	b.Review("halted")

	b.Click("Vouchers")
	b.See("body > div > .alarm", "Halted: dinner", "What to do")
	b.See("table", "Halted")
	if title := browser.Eval[string](b, `() => document.title`); !strings.Contains(title, "Alarm") {
		t.Errorf("the tab's title is %q", title)
	}
	b.Review("halted-list")
}

func (s *shop) losesContact(t *testing.T, b *browser.Tab) {
	s.api.Kill()
	b.See(".alarm", "lost contact")
	b.Review("no-contact")
	s.api.Start()
	b.See("table", "Dinner for two")
}

func (s *shop) clearsARepairedHalt(t *testing.T, b *browser.Tab) {
	s.reconciler.Kill()
	s.RemoveMessage(s.forgedAt)
	s.MustRun(0, "reconcile", "--voucher", "dinner", "--repair")
	b.AwaitCount(".alarm, [data-status=halted]", 0)
	rig.Mentions(t, s.api.Do(rig.Request{Path: "/v1/status", Key: rig.AdminKey}).Get("last_pass"), `"halted":1`)
}
