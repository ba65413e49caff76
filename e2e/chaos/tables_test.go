package chaos

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/jmoiron/sqlx"
)

// tables are the rows of Postgres.
type tables struct {
	vouchers map[string]voucherRow
	orders   []orderRow
	entries  []entryRow
}

type voucherRow struct {
	standing
	ID, Codes, Payment     string
	ValidFor               duration `json:"valid_for"`
	Paid, Redeemed, Lapsed int
	draw
}

type entryRow struct {
	Voucher string
	entry
}

type orderRow struct {
	Voucher, ID, Buyer, Status string
	Shop                       string `json:"shop_id"`
	Amount                     int64
	Currency, Code             string
	ClosingReference           string `json:"closing_reference"`
	RedeemedBy                 string `json:"redeemed_by"`
	Undos                      undos
	ValidUntil                 time.Time `json:"valid_until"`
	LapsedAt                   time.Time `json:"lapsed_at"`
	UpdatedAt                  time.Time `json:"updated_at"`
}

func readTables(db *sqlx.DB) (stored tables, err error) {
	vouchers, err := selectRows[voucherRow](db, `SELECT id, version, stock, remaining, paused, codes, payment,
		extract(epoch FROM valid_for) || 's' AS valid_for, paid, redeemed, lapsed, waiting, draw_closed_at AS closed_at,
		draw_entries AS entries, draw_digest AS entries_digest, draw_randomness AS randomness, draw_round AS round,
		draw_signature AS signature FROM voucherd.vouchers`)
	if err != nil {
		return stored, err
	}
	stored.vouchers = map[string]voucherRow{}
	for _, row := range vouchers {
		row.ClosedAt = row.ClosedAt.UTC()
		stored.vouchers[row.ID] = row
	}
	stored.entries, err = selectRows[entryRow](db, `SELECT voucher_id AS voucher, ticket, user_id, status, in_draw, order_id::text FROM voucherd.entries`)
	if err != nil {
		return stored, err
	}
	stored.orders, err = selectRows[orderRow](db, `SELECT voucher_id AS voucher, id::text, user_id AS buyer, status, shop_id, amount,
		currency, code, closing_reference, redeemed_by, undos, valid_until, lapsed_at, updated_at FROM voucherd.orders`)
	for i := range stored.orders {
		row := &stored.orders[i]
		row.ValidUntil, row.LapsedAt, row.UpdatedAt = row.ValidUntil.UTC(), row.LapsedAt.UTC(), row.UpdatedAt.UTC()
	}
	return stored, err
}

// selectRows goes through JSON, which turns NULL into a zero value.
func selectRows[Row voucherRow | orderRow | entryRow](db *sqlx.DB, query string) (rows []Row, err error) {
	var list []byte
	if err := db.Get(&list, `SELECT coalesce(json_agg(r), '[]') FROM (`+query+`) AS r`); err != nil {
		return nil, err
	}
	err = json.Unmarshal(list, &rows)
	return rows, err
}

// rows are what Postgres should have of the sale.
func (s *sale) rows() (voucherRow, []orderRow) {
	var orders []orderRow
	inStatus := map[string]int{}
	for id, o := range foldOrders(s.events) {
		inStatus[o.Status]++
		orders = append(orders, orderRow{
			Voucher: s.id, ID: id, Buyer: o.User, Status: o.Status, Shop: s.terms.Shop, Amount: s.terms.Amount, Currency: s.terms.Currency,
			Code: o.Code, ClosingReference: o.ClosingReference, RedeemedBy: o.RedeemedBy, Undos: o.Undos,
			ValidUntil: s.useBy(id), LapsedAt: o.LapsedAt, UpdatedAt: s.latest(id, s.last()).At,
		})
	}
	return voucherRow{
		standing: s.standings[s.last()], ID: s.id, Codes: s.terms.Codes, Payment: s.terms.Payment, ValidFor: s.terms.ValidFor,
		Paid: inStatus["paid"], Redeemed: inStatus["redeemed"], Lapsed: inStatus["lapsed"], draw: s.list().draw,
	}, orders
}

// checkTables compares Postgres with the model, row by row.
func checkTables(sales map[string]*sale, stored tables, found *violations) {
	vouchers := map[string]voucherRow{}
	var orders []orderRow
	var entries []entryRow
	for id, s := range sales {
		voucher, rows := s.rows()
		vouchers[id], orders = voucher, append(orders, rows...)
		for _, n := range s.list().entries {
			entries = append(entries, entryRow{id, n})
		}
	}
	if !maps.Equal(vouchers, stored.vouchers) {
		found.add(postgresDiffers, "it has the vouchers %+v, and the log %+v", stored.vouchers, vouchers)
	}
	compareRows(orders, stored.orders, found)
	compareRows(entries, stored.entries, found)
}

func compareRows[Row orderRow | entryRow](want, stored []Row, found *violations) {
	missing := map[Row]bool{}
	for _, row := range want {
		missing[row] = true
	}
	for _, row := range stored {
		if !missing[row] {
			found.add(postgresDiffers, "the row %+v is not in the log, or is there twice", row)
		}
		delete(missing, row)
	}
	for row := range missing {
		found.add(postgresDiffers, "it lacks %+v", row)
	}
}
