package projector

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
)

// relations are SQL for the projected tables, to stand behind FROM.
type relations struct{ vouchers, orders, stalled string }

func relationsOf(schema string) relations {
	return relations{vouchers: schema + ".vouchers", orders: schema + ".orders", stalled: schema + ".stalled"}
}

// listColumnDefaults is SQL for the columns that came with the table entries.
const listColumnDefaults = `'' AS buyer_group, false AS waitlist, NULL::timestamptz AS draw_at, '' AS beacon_chain, '' AS beacon_key,
	0 AS beacon_genesis, 0 AS beacon_period, NULL::timestamptz AS draw_closed_at, 0 AS draw_entries, '' AS draw_digest,
	'' AS draw_randomness, 0 AS draw_round, '' AS draw_signature, 0 AS waiting, 0 AS entries_made`

// unmigratedRelations show the tables of the first release as the migrations would make them.
var unmigratedRelations = relations{
	vouchers: `(SELECT *, NULL::json AS metadata, '' AS visibility, '' AS codes, '' AS payment, NULL::timestamptz AS use_from,
			NULL::timestamptz AS use_by, NULL::interval AS valid_for, '' AS voided_by, 0 AS lapsed, ` + listColumnDefaults + `
		FROM voucherd.vouchers) AS vouchers`,
	orders: `(SELECT o.*, coalesce(v.shop_id, '') AS shop_id, coalesce(v.pay_value, 0) AS amount, coalesce(v.currency, '') AS currency,
			greatest(o.created_at, o.paid_at, o.cancelled_at, o.expired_at, o.redeemed_at, o.refunded_at) AS updated_at, NULL::text AS code,
			NULL::timestamptz AS valid_until, NULL::timestamptz AS lapsed_at, NULL::text AS redeemed_by, NULL::json AS undos
		FROM voucherd.orders AS o LEFT JOIN voucherd.vouchers AS v ON v.id = o.voucher_id) AS orders`,
	stalled: "voucherd.stalled",
}

// liveRelations shows the live tables with today's columns, whatever their schema version. A comparison
// must not migrate them: that would stop the projector of an older release that still uses them.
func liveRelations(ctx context.Context, tx *sqlx.Tx) (relations, error) {
	var columns []string
	err := tx.SelectContext(ctx, &columns, `SELECT attname FROM pg_attribute WHERE attrelid = 'voucherd.vouchers'::regclass`)
	live := relationsOf(liveSchema)
	switch {
	case slices.Contains(columns, "entries_made"):
	case slices.Contains(columns, "voided_by"):
		live.vouchers = "(SELECT *, " + listColumnDefaults + " FROM voucherd.vouchers) AS vouchers"
	default:
		live = unmigratedRelations
	}
	return live, err
}

// hasTable is false until the migration that adds the table has run. It reads pg_tables, which follows the
// transaction's snapshot. to_regclass would also find a table that was made later, which would seem empty.
func hasTable(ctx context.Context, db sqlx.QueryerContext, name string) (has bool, err error) {
	err = sqlx.GetContext(ctx, db, &has, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'voucherd' AND tablename = $1)`, name)
	return has, err
}
