package projector

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"voucherd/domain"
)

// voucherStatus is [domain.Voucher.Status] in SQL. Both arguments are the time.
const voucherStatus = `CASE WHEN visibility = 'hidden' THEN 'hidden' WHEN paused THEN 'paused' WHEN begins_at > ? THEN 'scheduled'
	WHEN least(ends_at, use_by) <= ? THEN 'ended'
	WHEN remaining = 0 OR waiting > 0 AND (draw_at IS NULL OR draw_randomness <> '') THEN 'sold_out' ELSE 'open' END`

// Vouchers returns one page of vouchers.
func (s *Store) Vouchers(ctx context.Context, q domain.VoucherQuery) ([]domain.Voucher, error) {
	var c conditions
	where(&c, "shop_id = ?", q.ShopID)
	where(&c, "id = ANY(string_to_array(?, ','))", q.IDs)
	if q.Status != "" {
		c.add(voucherStatus+" = ANY(string_to_array(?, ','))", q.Now.UTC(), q.Now.UTC(), q.Status)
	}
	if q.Text != "" {
		pattern := inAnyCase(q.Text)
		c.add("(id ~ ? OR title ~ ?)", pattern, pattern)
	}
	if q.OnlyListed {
		c.add("(visibility = '' OR shop_id = nullif(?, ''))", q.OwnShopID)
	}
	order, behind := "id", "id > ?"
	if q.NewestFirst {
		order, behind = "created_at DESC, id DESC", "(created_at, id) < (SELECT created_at, id FROM voucherd.vouchers WHERE id = ?)"
	}
	where(&c, behind, q.After)
	query, args := c.query("SELECT "+voucherSelectList+" FROM voucherd.vouchers", order, q.Limit)
	return selectVouchers(ctx, s.reads, sqlx.Rebind(sqlx.DOLLAR, query), args...)
}

// inAnyCase is a regular expression for the text. Postgres's own ways to ignore case depend on the
// database's locale, and in the locale C know only ASCII.
func inAnyCase(text string) string {
	var pattern strings.Builder
	for _, letter := range text {
		cases := []string{regexp.QuoteMeta(string(letter))}
		for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
			cases = append(cases, string(other))
		}
		pattern.WriteString("(?:" + strings.Join(cases, "|") + ")")
	}
	return pattern.String()
}

// Orders returns one page of orders.
func (s *Store) Orders(ctx context.Context, q domain.OrderQuery) ([]domain.Order, error) {
	query, args := orderSearch(q)
	return s.selectOrders(ctx, query, args...)
}

// orderSearch makes one query for each status and merges them, since the index is sorted by id only
// within one status.
func orderSearch(q domain.OrderQuery) (query string, args []any) {
	shopIs, order := "shop_id = ?", "id DESC"
	if q.ShopID != "" && q.VoucherID == "" {
		// This means the same, and makes Postgres use the shop's index instead of scanning all orders from the newest.
		shopIs, order = "shop_id = ANY(ARRAY[?::text])", "shop_id DESC, id DESC"
	}
	var searches []string
	for _, status := range slices.Compact(slices.Sorted(strings.SplitSeq(string(q.Status), ","))) {
		var c conditions
		where(&c, "voucher_id = ?", q.VoucherID)
		where(&c, "user_id = ?", q.UserID)
		where(&c, "status = ?", status)
		where(&c, shopIs, q.ShopID)
		where(&c, "payment_reference = ?", q.PaymentReference)
		where(&c, "updated_at >= ?", timestamp(q.UpdatedSince))
		where(&c, "id < ?", int64(q.Before))
		search, searchArgs := c.query("SELECT "+orderSelectList+" FROM voucherd.orders", order, q.Limit)
		searches = append(searches, "("+search+")")
		args = append(args, searchArgs...)
	}
	query = strings.Join(searches, " UNION ALL ")
	if len(searches) > 1 {
		query += " ORDER BY id DESC LIMIT ?"
		args = append(args, q.Limit)
	}
	return sqlx.Rebind(sqlx.DOLLAR, query), args
}

// Order returns nil for an order that the read model lacks.
func (s *Store) Order(ctx context.Context, id domain.ID) (*domain.Order, error) {
	orders, err := s.selectOrders(ctx, "SELECT "+orderSelectList+" FROM voucherd.orders WHERE id = $1", int64(id))
	if len(orders) == 0 {
		return nil, err
	}
	return &orders[0], err
}

// selectOrders runs a query that selects orderSelectList, and works out each order's use_by.
func (s *Store) selectOrders(ctx context.Context, query string, args ...any) ([]domain.Order, error) {
	orders, err := selectAll(ctx, s.reads, (*orderRow).order, query, args...)
	terms := map[string]*domain.Terms{}
	for i := range orders {
		if orders[i].Payment.At != 0 {
			terms[orders[i].VoucherID] = new(domain.Terms)
		}
	}
	if len(terms) == 0 {
		return orders, err
	}
	if err := s.readValidity(ctx, terms); err != nil {
		return nil, err
	}
	for i := range orders {
		if t := terms[orders[i].VoucherID]; t != nil {
			orders[i].UseBy = t.UseByOf(&orders[i])
		}
	}
	return orders, nil
}

// readValidity fills in use_by and valid_for of the given vouchers.
func (s *Store) readValidity(ctx context.Context, terms map[string]*domain.Terms) error {
	var v domain.Voucher
	wanted := columns{plainColumn("id", &v.ID), timeColumn("use_by", &v.UseBy), durationColumn("valid_for", &v.ValidFor)}
	rows, err := s.reads.QueryContext(ctx, "SELECT "+wanted.selectList()+" FROM voucherd.vouchers WHERE id = ANY($1)",
		pq.StringArray(slices.Collect(maps.Keys(terms))))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(wanted.fields()...); err != nil {
			return err
		}
		*terms[v.ID] = v.Terms
	}
	return rows.Err()
}
