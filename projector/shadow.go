package projector

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"golang.org/x/sync/errgroup"

	"voucherd/domain"
)

const (
	shadowSchema = "voucherd_replay"
	// replacedSchema exists only inside the transaction that switches.
	replacedSchema = "voucherd_replaced"
	// madeByReplay is the comment by which a replay knows the schemas that it may overwrite.
	madeByReplay = "Made by voucherd replay, which may overwrite its tables."
)

var projectedTables = []string{"vouchers", "orders", "sales", "entries", "stalled"}

// projectedColumns lists, as table.column, the columns that a replay fills.
func projectedColumns() (names pq.StringArray) {
	for table, columns := range map[string][]string{
		"vouchers": append(voucherColumns(new(domain.Voucher)).names(), "created_at"),
		"orders":   orderColumns,
		"sales":    salesColumns,
		"entries":  entryColumns,
		"stalled":  {"voucher_id", "reason"},
	} {
		for _, column := range columns {
			names = append(names, table+"."+column)
		}
	}
	return names
}

// projectedTableOIDs is SQL for the oids of the projected tables in the schema $1.
const projectedTableOIDs = `SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname = $1 AND c.relname IN ('vouchers', 'orders', 'sales', 'entries', 'stalled')`

// ensureReplaySchema fails for an existing schema that is neither the live one nor made by a replay. With
// create, it makes a missing one.
func ensureReplaySchema(ctx context.Context, tx *sqlx.Tx, schema string, create bool) error {
	var comment string
	err := tx.GetContext(ctx, &comment, `SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace WHERE nspname = $1`, schema)
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case missing && create:
		name := pq.QuoteIdentifier(schema)
		return execAll(ctx, tx, "CREATE SCHEMA "+name, "COMMENT ON SCHEMA "+name+" IS "+pq.QuoteLiteral(madeByReplay))
	case missing:
		return nil
	case err == nil && schema != liveSchema && comment != madeByReplay:
		return fmt.Errorf("the schema %s exists and was not made by voucherd replay, so it is left alone", schema)
	}
	return err
}

// checkTarget refuses a switch that would destroy something of the user's. Grants, indexes and
// plain views are carried over; whatever else depends on the tables cannot be.
func checkTarget(ctx context.Context, tx *sqlx.Tx, target string) error {
	if err := ensureReplaySchema(ctx, tx, target, false); err != nil {
		return err
	}
	var blockers []string
	err := tx.SelectContext(ctx, &blockers, `
		SELECT DISTINCT CASE WHEN v.relkind = 'm' THEN 'materialized view ' || v.oid::regclass
			ELSE pg_describe_object(d.classid, d.objid, 0) END
		FROM pg_depend d
		LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
		LEFT JOIN pg_class v ON v.oid = r.ev_class
		LEFT JOIN pg_constraint k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
		LEFT JOIN pg_trigger t ON d.classid = 'pg_trigger'::regclass AND t.oid = d.objid
		WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid IN (`+projectedTableOIDs+`)
			AND (v.relkind <> 'v' OR k.contype = 'f' OR NOT t.tgisinternal
				OR d.classid IN ('pg_policy'::regclass, 'pg_publication_rel'::regclass, 'pg_proc'::regclass))
		UNION
		SELECT format('row level security on %s.%I', relnamespace::regnamespace, relname) FROM pg_class
		WHERE oid IN (`+projectedTableOIDs+`) AND (relrowsecurity OR relforcerowsecurity)
		UNION
		SELECT format('column %I of %s.%I', a.attname, c.relnamespace::regnamespace, c.relname)
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
		WHERE c.oid IN (`+projectedTableOIDs+`) AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
			AND c.relname || '.' || a.attname <> ALL ($2::text[])
			-- A schema beside the live one has got the live tables' columns from an earlier replay.
			AND ($1 = 'voucherd' OR NOT EXISTS (
				SELECT FROM pg_attribute WHERE attrelid = to_regclass('voucherd.' || c.relname) AND attname = a.attname))
		ORDER BY 1`, target, projectedColumns())
	if err == nil && len(blockers) > 0 {
		err = fmt.Errorf("a replay replaces the tables of %s, which would destroy: %s; drop these first, or use `voucherd reconcile --deep --repair`, which mends rows in place",
			target, strings.Join(blockers, ", "))
	}
	return err
}

// createShadow makes empty tables like the live ones, with their keys. It returns the statements
// for the other indexes, which are quicker to build at the end.
func createShadow(ctx context.Context, tx *sqlx.Tx) (laterIndexes []string, err error) {
	if err := ensureReplaySchema(ctx, tx, shadowSchema, true); err != nil {
		return nil, err
	}
	for _, table := range projectedTables {
		err := execAll(ctx, tx, "DROP TABLE IF EXISTS "+shadowSchema+"."+table,
			fmt.Sprintf("CREATE TABLE %s.%s (LIKE %s.%[2]s INCLUDING ALL EXCLUDING INDEXES)", shadowSchema, table, liveSchema))
		if isUnmigrated(err) {
			return nil, fmt.Errorf("%w; run DROP SCHEMA %s CASCADE, and replay again", err, liveSchema)
		} else if err != nil {
			return nil, err
		}
	}
	var keys []string
	err = tx.SelectContext(ctx, &keys, `
		SELECT format('ALTER TABLE %I.%I ADD CONSTRAINT %I %s', $2::text, c.relname, k.conname, pg_get_constraintdef(k.oid))
		FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid
		WHERE k.contype IN ('p', 'u', 'x') AND c.oid IN (`+projectedTableOIDs+`)`, liveSchema, shadowSchema)
	if err == nil {
		err = execAll(ctx, tx, keys...)
	}
	if err != nil {
		return nil, err
	}
	err = tx.SelectContext(ctx, &laterIndexes, `
		SELECT regexp_replace(pg_get_indexdef(i.indexrelid), ' ON ' || $1 || '\.', ' ON ' || $2 || '.') FROM pg_index i
		WHERE i.indrelid IN (`+projectedTableOIDs+`) AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = i.indexrelid)`,
		liveSchema, shadowSchema)
	return laterIndexes, err
}

func (s *Store) indexShadow(ctx context.Context, indexes []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, statement := range append(indexes, "ANALYZE "+projectedTablesIn(shadowSchema)) {
		group.Go(func() error {
			_, err := s.db.ExecContext(ctx, statement)
			return err
		})
	}
	return group.Wait()
}

// dropShadow may fail: the next replay clears what is left.
func (s *Store) dropShadow(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = s.transact(ctx, nil, func(tx *sqlx.Tx) error {
		if err := ensureReplaySchema(ctx, tx, shadowSchema, false); err != nil {
			return err
		}
		return execAll(ctx, tx, "DROP TABLE IF EXISTS "+projectedTablesIn(shadowSchema), "DROP SCHEMA IF EXISTS "+shadowSchema)
	})
}

// projectedTablesIn is SQL that lists the projected tables of a schema.
func projectedTablesIn(schema string) string {
	return schema + "." + strings.Join(projectedTables, ", "+schema+".")
}

// existingTables names those of the projected tables that a schema has, in the order for locking.
func existingTables(ctx context.Context, tx *sqlx.Tx, schema string) (tables []string, err error) {
	err = tx.SelectContext(ctx, &tables, `SELECT format('%I.%I', $1::name, relname) FROM pg_class WHERE oid IN (`+projectedTableOIDs+`) ORDER BY 1 DESC`, schema)
	return tables, err
}

// swapTables puts the shadow tables in the place of the target's existing ones, which must be locked.
func swapTables(ctx context.Context, tx *sqlx.Tx, target string, existing []string) error {
	if err := ensureReplaySchema(ctx, tx, target, true); err != nil {
		return err
	}
	// With this path, Postgres prints every name with its schema.
	if err := execAll(ctx, tx, "SET LOCAL search_path = pg_catalog"); err != nil {
		return err
	}
	if err := checkTarget(ctx, tx, target); err != nil {
		return err
	}
	var carried []string
	if err := tx.SelectContext(ctx, &carried, selectCarryOverStatements, target); err != nil {
		return err
	}

	statements := []string{"CREATE SCHEMA " + replacedSchema}
	for _, table := range existing {
		statements = append(statements, "ALTER TABLE "+table+" SET SCHEMA "+replacedSchema)
	}
	for _, table := range projectedTables {
		statements = append(statements, "ALTER TABLE "+shadowSchema+"."+table+" SET SCHEMA "+pq.QuoteIdentifier(target))
	}
	statements = append(statements, carried...)
	statements = append(statements, "DROP TABLE IF EXISTS "+projectedTablesIn(replacedSchema), "DROP SCHEMA "+replacedSchema)
	err := execAll(ctx, tx, statements...)
	if failure := pq.As(err, "2BP01"); failure != nil {
		return fmt.Errorf("a replay replaces the tables of %s, but %s", target, failure.Detail)
	}
	return err
}

// selectCarryOverStatements is SQL for the statements that give new tables the owner, grants and views of the
// old ones in the schema $1.
const selectCarryOverStatements = `
	WITH tables AS (` + projectedTableOIDs + `),
	grants AS (
		SELECT c.oid, '' AS columns, a.* FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid IN (TABLE tables)
		UNION ALL
		SELECT attrelid, format('(%I)', attname), a.* FROM pg_attribute, aclexplode(attacl) a
		WHERE attrelid IN (TABLE tables) AND NOT attisdropped)
	SELECT statement FROM (
		SELECT 1, format('ALTER TABLE %s OWNER TO %s', oid::regclass, relowner::regrole) FROM pg_class WHERE oid IN (TABLE tables)
		UNION ALL
		SELECT 2, format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, oid::regclass,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
		FROM grants
		UNION ALL
		SELECT 3, format('CREATE OR REPLACE VIEW %s %s AS %s', v.oid::regclass,
			'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
		FROM pg_class v WHERE v.relkind = 'v' AND v.oid IN (
			SELECT r.ev_class FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
			WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid IN (TABLE tables))
	) AS s(step, statement) ORDER BY step`
