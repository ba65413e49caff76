package redisscripts

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
)

const scanPage = 2000

// scan visits the records under a key, in no order and some perhaps twice.
func (g *Gate) scan(ctx context.Context, t *table, redisKey string, visit func(key, value string)) error {
	scanPart := g.client.HScan
	if t.isSorted() {
		scanPart = g.client.ZScan
	}
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var pairs []string
		var err error
		pairs, cursor, err = scanPart(ctx, redisKey, cursor, "", scanPage).Result()
		if redis.HasErrorPrefix(err, "WRONGTYPE") {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if err != nil {
			return err
		}
		for i := 0; i < len(pairs); i += 2 {
			visit(pairs[i], pairs[i+1])
		}
	}
	return nil
}

// Orders visits the gate's orders, those in the outbox too, in no order and some perhaps twice.
// One that cannot be read comes with its id alone.
func (g *Gate) Orders(ctx context.Context, voucherID string, visit func(domain.Order)) error {
	return g.scanOrders(ctx, voucherID, key(voucherID, ordersTable.name), visit)
}

// EarlierOrders is Orders for the gate of [Snapshot.EarlierMark].
func (g *Gate) EarlierOrders(ctx context.Context, voucherID string, visit func(domain.Order)) error {
	return g.scanOrders(ctx, voucherID, earlierKey(voucherID, ordersTable.name), visit)
}

func (g *Gate) scanOrders(ctx context.Context, voucherID, redisKey string, visit func(domain.Order)) error {
	return g.scan(ctx, ordersTable, redisKey, func(id, value string) {
		order := domain.Order{ID: idOf(id), VoucherID: voucherID}
		record := codec{rest: value}
		record.order(&order)
		if record.damaged {
			order = domain.Order{ID: order.ID, VoucherID: voucherID}
		}
		visit(order)
	})
}

// Keys visits each idempotency key with its order.
func (g *Gate) Keys(ctx context.Context, voucherID string, visit func(domain.BuyerKey, domain.ID)) error {
	return g.scan(ctx, keysTable, key(voucherID, keysTable.name), func(buyerKey, orderID string) {
		visit(splitBuyerKey(buyerKey), idOf(orderID))
	})
}

// Buyers visits the gate's count for each buyer who holds a unit.
func (g *Gate) Buyers(ctx context.Context, voucherID string, visit func(userID string, buyer domain.Buyer)) error {
	return g.scan(ctx, buyersTable, key(voucherID, buyersTable.name), func(userID, value string) {
		visit(userID, parseBuyer(value))
	})
}
