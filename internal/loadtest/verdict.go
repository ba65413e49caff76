package loadtest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"voucherd/internal/pause"
)

// stored is the sale as the service has it afterwards.
type stored struct {
	remaining int
	// orders are Postgres's rows, with ID and UserID.
	orders []reply
}

// fetchStored waits until Postgres has the voucher's last event, and reads all its orders.
func (r *rehearsal) fetchStored(ctx context.Context, result *Result) (stored, error) {
	ended := time.Now()
	live, err := r.client.admin(ctx, http.MethodGet, r.voucherPath(), "")
	if err != nil {
		return stored{}, fmt.Errorf("read the voucher after the sale: %w", err)
	}
	for version, movedAt := int64(0), ended; version < live.Version; {
		list, err := r.client.admin(ctx, http.MethodGet, "/v1/vouchers?shop_id="+r.voucherID, "")
		switch {
		case err != nil:
			return stored{}, fmt.Errorf("ask Postgres: %w", err)
		case len(list.Items) > 0 && list.Items[0].Version > version:
			version, movedAt = list.Items[0].Version, time.Now()
		case time.Since(movedAt) > r.Patience:
			return stored{}, fmt.Errorf("the read model (Postgres) has stood at version %d of %d for %s; is a projector running?", version, live.Version, r.Patience)
		default:
			pause.For(ctx, pollEvery)
		}
	}
	result.PostgresSeconds = time.Since(ended).Seconds()

	all := stored{remaining: live.Remaining}
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := r.client.admin(ctx, http.MethodGet, "/v1/orders?limit=1000&voucher_id="+r.voucherID+"&cursor="+url.QueryEscape(cursor), "")
		if err != nil {
			return stored{}, fmt.Errorf("list the orders: %w", err)
		}
		all.orders = append(all.orders, page.Items...)
		cursor = page.Next
	}
	return all, nil
}

// judge compares what the buyers were told with what is stored.
func (r *Result) judge(buyers []buyer, s stored) {
	ownerOf, ordersOf := make(map[string]string, len(s.orders)), make(map[string]int, len(s.orders))
	duplicates := 0
	for i := range s.orders {
		order := &s.orders[i]
		ordersOf[order.UserID]++
		if ordersOf[order.UserID] > 1 || ownerOf[order.ID] != "" {
			duplicates++
		}
		ownerOf[order.ID] = order.UserID
	}
	var lost, refusedWithOrder int
	for i := range buyers {
		switch b := &buyers[i]; {
		case b.orderID != "" && ownerOf[b.orderID] != userID(i):
			lost++
		case b.refusal != "" && ordersOf[userID(i)] > 0:
			refusedWithOrder++
		}
	}
	missing := max(0, r.Stock-len(s.orders)-s.remaining)
	if r.Refused > 0 { // A refusal is right only once every unit is sold.
		missing = max(0, r.Stock-len(s.orders))
	}
	r.conclude([]Check{
		{"oversold units", max(0, max(r.Accepted, len(s.orders)+s.remaining)-r.Stock)},
		{"duplicate orders", duplicates},
		{"lost orders", lost},
		{"missing units", missing},
		{"refused buyers who have an order", refusedWithOrder},
		{"buyers without an answer", r.Unanswered},
	})
}

func (r *Result) conclude(checks []Check) {
	r.Checks, r.Passed = checks, true
	for _, check := range r.Checks {
		r.Passed = r.Passed && check.Count == 0
	}
}
