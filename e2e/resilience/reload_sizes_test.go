package resilience_test

import (
	"fmt"
	"sync"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestSmallReloadsDoNotWaitForLargeOnes(t *testing.T) {
	t.Parallel()
	const large, small = 5, 20
	d := rig.New(t, rig.RedisStreams)
	instance := d.Serve("--roles", "api")
	var stuck, locks []string
	for n := range large + small {
		id, orders := fmt.Sprint("stuck-", n), 1
		if n < large {
			orders = 2001
		}
		appendToLog(d, pastSale(id, orders)...)
		stuck, locks = append(stuck, id), append(locks, "reload:"+id)
	}
	// The versions of these two do not tell their size.
	for id, orders := range map[string]int{"repaired": 1, "repaired-large": 3000} {
		events := pastSale(id, orders)
		appendToLog(d, append(events, repairOf(events[orders], events[0].Terms, 100_000_000))...)
	}
	appendToLog(d, pastSale("small", 1)...)

	holdLocks(t, d, locks, func() {
		var waiting sync.WaitGroup
		for _, id := range stuck {
			waiting.Go(func() { wantUnavailable(t, id, func() rig.Reply { return instance.Order(id, "buyer-0") }) })
		}
		waiting.Wait()
		placeOrder(instance, "small", "buyer-0").Want(t, "already_ordered")
		placeOrder(instance, "repaired", "buyer-0").Want(t, "already_ordered")
		readVoucher(instance, "repaired-large").Want(t, "200")
	})
	placeOrder(instance, "repaired-large", "buyer-2999").Want(t, "already_ordered")
}
