package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"voucherd/internal/testkit/rig"
)

func flushForgetsNobody(t *testing.T, p pair) {
	p.a.flash("flushed", 10)
	orders := winners(rig.AtOnce(4, func(n int) rig.Reply { return p.a.buy("flushed", buyer(n)) }))
	p.FlushGate()
	rig.Equal(t, "remaining", p.b.voucher("flushed").Get("remaining"), "6")
	for id, user := range orders {
		rig.Equal(t, "the order of "+user, p.b.buy("flushed", user).Want(t, "already_ordered").Get("order_id"), id)
	}
	wantBooks(t, p.Deployment, "flushed", orders, 6, p.a, p.b)
}

func flushMidSale(t *testing.T, p pair) {
	sellThrough(t, p, "flush-mid-sale", p.FlushGate, p.FlushGate)
}

func keyLossMidSale(t *testing.T, p pair) {
	gate := p.Redis(p.RedisURL)
	for _, part := range []string{"gate", "orders", "buyers", "keys", "outbox", "ids"} {
		var lost int64
		// The outbox exists only while an append is under way, so it may take more than one sale to hit it.
		for round := 0; lost == 0 && round < 50; round++ {
			voucherID := fmt.Sprint("lose-", part, round)
			key := rig.GateKey(voucherID, part)
			if part == "ids" {
				key = "voucherd:ids"
			}
			sellThrough(t, p, voucherID, func() {
				for try := 0; lost == 0 && try < 200; try++ {
					lost = gate.Del(t.Context(), key).Val()
				}
			})
		}
		rig.Equal(t, "lost keys of the kind "+part, lost, 1)
	}
}

func snapshotMidSale(t *testing.T, p pair) {
	save := func() { rig.Check(t, p.Redis(p.RedisURL).Save(t.Context()).Err()) }
	sellThrough(t, p, "rewound", save, func() {
		rig.Check(t, p.Gate.Kill())
		rig.Check(t, p.Gate.Start(t.Context()))
		rig.Equal(t, "gates back from the snapshot", p.Redis(p.RedisURL).Exists(t.Context(), rig.GateKey("rewound", "gate")).Val(), 1)
	})
}

// sellThrough runs a sale in waves. Each fault strikes as one wave sets out, after an earlier one has won.
func sellThrough(t *testing.T, p pair, voucherID string, faults ...func()) {
	t.Helper()
	const wave = 16
	stock := wave*(2*len(faults)+1) + wave/2
	p.a.flash(voucherID, stock)
	var replies []rig.Reply
	sell := func(during func()) {
		var selling sync.WaitGroup
		defer selling.Wait()
		first := len(replies)
		selling.Go(func() {
			replies = append(replies, rig.AtOnce(wave, func(n int) rig.Reply { return p.either(n).buyWithKey(voucherID, buyer(first+n), "k") })...)
		})
		during()
	}
	sell(func() {})
	for _, fault := range faults {
		sell(fault)
		sell(func() {})
	}
	sell(func() {})
	wantOutcomes(t, replies, map[string]int{"201": stock, "sold_out": wave / 2})

	again := rig.AtOnce(len(replies), func(n int) rig.Reply {
		return p.either(n+1).buyWithKey(voucherID, buyer(n), []string{"k", "another"}[n/2%2])
	})
	for n, reply := range replies {
		if reply.Status == http.StatusCreated {
			rig.Equal(t, fmt.Sprint(voucherID, ": the order of ", buyer(n)), again[n].Get("id")+again[n].Get("order_id"), reply.Get("id"))
		}
	}
	wantBooks(t, p.Deployment, voucherID, winners(replies), 0, p.a, p.b)
}
