package resilience_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// outage takes a server away. Its end returns once the server itself answers again.
type outage struct {
	name       string
	begin, end func(*devstack.Server) error
}

var outages = []outage{
	{"down", (*devstack.Server).Kill, func(s *devstack.Server) error { return s.Start(context.Background()) }},
	{"frozen", (*devstack.Server).Freeze, (*devstack.Server).Thaw},
}

func TestSellingWaitsForTheGateAndTheLog(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		instance := d.Serve()
		s := newSale(t, instance.Client, "sale", ampleStock)
		for store, server := range map[string]*devstack.Server{theGate: d.Gate, theLog: d.Log} {
			for _, o := range outages {
				t.Log(store, "is", o.name)
				unpaid, buyer := s.sell(3), s.nextBuyer()
				pay := func() rig.Reply { return instance.Step(s.id, unpaid, "pay") }

				rig.Check(t, o.begin(server))
				var calls sync.WaitGroup
				for what, call := range map[string]func() rig.Reply{
					"an order":      func() rig.Reply { return s.order(buyer) },
					"a payment":     pay,
					"a live read":   func() rig.Reply { return instance.ReadOrder(s.id, unpaid) },
					"an unknown id": func() rig.Reply { return instance.Voucher("unknown") },
				} {
					calls.Go(func() { wantUnavailable(t, what, call) })
				}
				calls.Wait()
				awaitUnready(t, instance.Client, store)
				instance.Do(rig.Request{Path: "/healthz"}).Want(t, "200")

				rig.Check(t, o.end(server))
				returned := time.Now()
				s.insist(buyer).Want(t, "201")
				instance.AwaitReady()
				if took := time.Since(returned); took > promised {
					t.Errorf("service came back %s after %s, which was %s", took, store, o.name)
				}
				rig.Retry(pay).Want(t, "200")
			}
		}
		s.verify(d)
	})
}

func TestSellingGoesOnWithoutPostgres(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		postgres := testkit.Postgres(t)
		d.PostgresURL = postgres.URL()
		instance := d.Serve()
		s := newSale(t, instance.Client, "sale", ampleStock)
		for _, o := range outages {
			t.Log("Postgres is", o.name)
			s.sell(3)
			d.AwaitProjected(s.id)
			rig.Check(t, o.begin(postgres))

			var lists sync.WaitGroup
			for _, path := range []string{"/v1/vouchers", "/v1/orders?voucher_id=sale"} {
				lists.Go(func() {
					wantUnavailable(t, path, func() rig.Reply { return instance.Do(rig.Request{Path: path, Key: rig.AdminKey}) })
				})
			}
			order := s.sell(3)
			rig.Retry(func() rig.Reply { return instance.Step(s.id, order, "pay") }).Want(t, "200")
			d.FlushGate()
			if read := rig.Retry(func() rig.Reply { return instance.ReadOrder(s.id, order) }); read.Get("status") != "paid" {
				t.Errorf("after a flush the paid order reads %s", read)
			}
			rig.Retry(func() rig.Reply { return instance.Voucher("unknown") }).Want(t, "voucher_not_found")
			lists.Wait()

			if exit := instance.Stop(); exit != 0 {
				t.Errorf("the instance stopped with status %d", exit)
			}
			instance.Start()
			instance.AwaitReady()
			s.sell(3)
			rig.Check(t, o.end(postgres))
			s.verify(d)
		}
	})
}

func TestServeWaitsForStoresThatStartLater(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		rig.Check(t, d.Gate.Kill())
		rig.Check(t, d.Log.Kill())
		instance := d.Prepare()
		instance.Start()
		instance.AwaitLogs(t, "cannot use the gate", "cannot use the log")
		rig.Check(t, d.Gate.Start(t.Context()))
		rig.Check(t, d.Log.Start(t.Context()))
		instance.AwaitReady()
		newSale(t, instance.Client, "sale", 1).sell(1)
	})
}
