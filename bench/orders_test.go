package bench

import (
	"encoding/json"
	"testing"

	"voucherd/internal/testkit/rig"
)

// orderBursts spreads new buyers over so many vouchers, and the connections over so many instances.
func orderBursts(vouchers, instances int, flags ...string) contender {
	return func(b *testing.B, d *rig.Deployment) func() burst {
		var api *rig.Instance
		var loads []load
		for range instances {
			api = d.Serve(flags...)
			loads = append(loads, load{url: api.URL, vouchers: vouchers, connections: connections / instances, lasts: burstTime})
		}
		createVouchers(api, vouchers, plentiful)
		postgres := watchProjection(b, d, api, vouchers)

		var accepted int64
		return func() burst {
			result, _ := postgres.burstOf(loads...)
			accepted += result.answers
			if rows := postgres.orderRows(); rows < accepted {
				b.Fatalf("%d orders were accepted, and Postgres has %d", accepted, rows)
			}
			return result
		}
	}
}

// soldOutBursts sends new buyers to a voucher whose only unit is gone.
func soldOutBursts(b *testing.B, d *rig.Deployment) func() burst {
	i := d.Serve()
	createVouchers(i, 1, 1)
	i.Order("v1", "the winner").Want(b, "201")

	var refused int64
	return func() burst {
		result := wrk(b, load{url: i.URL, lasts: burstTime})
		refused += result.refusals
		// To wrk, any error is a refusal.
		var counted map[string]int64
		status := i.Do(rig.Request{Path: "/v1/vouchers/v1/status", Key: rig.AdminKey})
		rig.Check(b, json.Unmarshal([]byte(status.Get("refusals")), &counted))
		if result.refusals != result.requests || counted["sold_out"] < refused {
			b.Fatalf("of %d answers %d were refusals, which makes %d in all, and the gate counts %v", result.requests, result.refusals, refused, counted)
		}
		return burst{answers: result.refusals, untilAnswered: result.took, untilStored: result.took}
	}
}
