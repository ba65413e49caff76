package maintenance

import (
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestReplayGivesTheSameRowsAfterEverythingElseIsLost(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api, db := serve(d), d.DB()
		api.Create(`{"id":"brief","title":"Pay at once","stock":5,"pay_within":"1s"}`)
		lapsing := buy(t, api, "brief", "ann")[0]
		api.Create(`{"id":"plain","kind":"ordinary","title":"Tab\there, \\N and 券"}`)
		buy(t, api, "plain", `o'neil \N`)
		create(api, "sale", 10)
		ids := buy(t, api, "sale", "ann", "bob", "cy", "dee", "eve")
		step(t, api, "sale", ids[0], "pay")
		step(t, api, "sale", ids[1], "cancel")
		step(t, api, "sale", ids[2], "pay", "redeem")
		step(t, api, "sale", ids[3], "pay", "refund")
		rig.Retry(func() rig.Reply { return api.Patch("sale", `{"stock":20}`) }).Want(t, "200")
		testkit.Eventually(t, "the order to expire", func() bool { return get(api, "/v1/orders/"+lapsing).Get("status") == "expired" })
		d.AwaitProjected("sale")
		before := allRows(t, db)
		salesRows := strings.Count(before, "sales (") // Their number depends on when a minute has ended.
		rig.MustEqual(t, "rows beside the sales", strings.Count(before, "\n")+1-salesRows, 10)

		api.Kill()
		execute(t, db, `DROP SCHEMA voucherd CASCADE`)
		d.FlushGate()
		d.MustRun(0, "replay")
		rig.MustEqual(t, "rows after a replay", allRows(t, db), before)

		api = serve(d)
		execute(t, db, `DROP SCHEMA voucherd CASCADE`)
		d.AwaitProjected("brief")
		d.AwaitProjected("sale")
		rig.MustEqual(t, "rows that the projector has made again", allRows(t, db), before)
		wantRemaining(t, api, "sale", 17)
	})
}

func TestReplay(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		d.MustRun(0, "log", "import", writeLines(t, saleLines(t, "sale", 20)))
		// The first has an empty database, and each leaves the tables right for the next.
		t.Run("plain progress", func(t *testing.T) { printsPlainLines(t, within(t, d)) })
		t.Run("progress bar", func(t *testing.T) { drawsABar(t, within(t, d)) })
		t.Run("SIGINT", func(t *testing.T) { changesNothingWhenEnded(t, within(t, d), syscall.SIGINT) })
		t.Run("kill -9", func(t *testing.T) { changesNothingWhenEnded(t, within(t, d), syscall.SIGKILL) })
		t.Run("grants and views", func(t *testing.T) { keepsGrantsAndViews(t, within(t, d)) })
		t.Run("materialized view", func(t *testing.T) { refusesAMaterializedView(t, within(t, d)) })
		t.Run("until", func(t *testing.T) { buildsThePastBeside(t, within(t, d)) })
	})
}

func printsPlainLines(t *testing.T, d *rig.Deployment) {
	result := d.MustRun(0, "replay")
	rig.Mentions(t, result.Stderr, "replay: 21 of 21 records (100%)", "a second", "left\n")
	rig.MustEqual(t, "terminal codes", strings.ContainsAny(result.String(), "\r\x1b"), false)
	rig.Mentions(t, result.Stdout, "Replayed 21 records")
	rig.MustEqual(t, "order rows", query(t, d.DB(), `SELECT count(*) FROM voucherd.orders`), "20")
}

func drawsABar(t *testing.T, d *rig.Deployment) {
	command := rig.Command(t, d.Dir, slices.Concat([]string{"replay"}, d.Flags())...)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 120})
	rig.Check(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // Linux ends it with an error.
	rig.MustEqual(t, "exit", exitOf(command), 0)
	rig.Mentions(t, string(screen), "\rreplay", "█", "(21/21", "Replayed 21 records")
}

func changesNothingWhenEnded(t *testing.T, d *rig.Deployment, signal syscall.Signal) {
	db := d.DB()
	right := allRows(t, db)
	execute(t, db, `UPDATE voucherd.vouchers SET title = 'edited'`)
	edited := allRows(t, db)

	// An open transaction keeps the replay from switching.
	reader, err := db.Begin()
	rig.Check(t, err)
	_, err = reader.Exec(`SELECT FROM voucherd.orders`)
	rig.Check(t, err)
	replay, output := start(d, "replay")
	testkit.Eventually(t, "the replay to wait for the tables", func() bool {
		return query(t, db, `SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid() AND query LIKE '%FROM pg_locks%'`) != "0"
	})
	rig.MustEqual(t, "rows during the replay", allRows(t, db), edited)
	rig.Mentions(t, d.MustRun(1, "replay").Stderr, "another replay is running")
	rig.Check(t, replay.Process.Signal(signal))
	exit := exitOf(replay)
	rig.Check(t, reader.Rollback())
	const leftovers = `SELECT nspname FROM pg_namespace WHERE nspname LIKE 'voucherd\_%'`
	if signal == syscall.SIGINT {
		rig.MustEqual(t, "exit", exit, 1)
		rig.Mentions(t, output.String(), "interrupted; the live tables are whole")
		rig.MustEqual(t, "schemas left behind", query(t, db, leftovers), "")
	}
	rig.MustEqual(t, "rows after the interruption", allRows(t, db), edited)

	d.MustRun(0, "replay")
	rig.MustEqual(t, "rows after the next replay", allRows(t, db), right)
	rig.MustEqual(t, "schemas left behind", query(t, db, leftovers), "")
}

func keepsGrantsAndViews(t *testing.T, d *rig.Deployment) {
	db := d.DB()
	execute(t, db, `
		GRANT SELECT ON voucherd.orders TO pg_monitor WITH GRANT OPTION;
		GRANT SELECT (title) ON voucherd.vouchers TO PUBLIC;
		CREATE INDEX orders_by_time ON voucherd.orders (created_at);
		CREATE VIEW "Buyers" WITH (security_barrier) AS SELECT user_id, title FROM voucherd.orders JOIN voucherd.vouchers v ON v.id = voucher_id;
		CREATE VIEW buyer_count AS SELECT count(*) FROM "Buyers";
		DELETE FROM voucherd.orders`)
	const indexes = `SELECT indexdef FROM pg_indexes WHERE schemaname = 'voucherd' ORDER BY 1`
	before := query(t, db, indexes)
	d.MustRun(0, "replay")
	rig.MustEqual(t, "the view of a view", query(t, db, `TABLE buyer_count`), "20")
	rig.MustEqual(t, "indexes", query(t, db, indexes), before)
	rig.MustEqual(t, "grants and options", query(t, db, `SELECT concat_ws(' ',
		has_table_privilege('pg_monitor', 'voucherd.orders', 'SELECT WITH GRANT OPTION'),
		has_column_privilege('pg_monitor', 'voucherd.vouchers', 'title', 'SELECT'),
		has_column_privilege('pg_monitor', 'voucherd.vouchers', 'stock', 'SELECT'),
		reloptions) FROM pg_class WHERE relname = 'Buyers'`), "t t f {security_barrier=true}")
}

func refusesAMaterializedView(t *testing.T, d *rig.Deployment) {
	db := d.DB()
	execute(t, db, `CREATE MATERIALIZED VIEW daily_sales AS SELECT count(*) FROM voucherd.orders`)
	rig.Mentions(t, d.MustRun(1, "replay").Stderr, "materialized view daily_sales")
	rig.MustEqual(t, "the view", query(t, db, `TABLE daily_sales`), "20")
	execute(t, db, `DROP MATERIALIZED VIEW daily_sales`)
}

func buildsThePastBeside(t *testing.T, d *rig.Deployment) {
	db := d.DB()
	live := allRows(t, db)
	for until, want := range map[string]string{"2025-11-11T08:00:05+08:00": "25 5", "2025-11-11T00:00:04.999Z": "26 4"} {
		d.MustRun(0, "replay", "--until", until, "--into", "Past")
		rig.MustEqual(t, "stock and orders at "+until, query(t, db, `SELECT remaining || ' ' || (SELECT count(*) FROM past.orders) FROM past.vouchers`), want)
	}
	execute(t, db, `CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT 'ours' AS note`)
	for flags, refusal := range map[string]string{
		"--into shop":                             "was not made by voucherd replay",
		"--into public":                           "was not made by voucherd replay",
		"--into voucherd":                         "voucherd's own",
		"--until 2025-11-11T00:00:05Z":            "needs --into",
		"--until 2025-11-11T00:00:05 --into past": "--timezone",
	} {
		rig.Mentions(t, d.MustRun(1, strings.Fields("replay "+flags)...).Stderr, refusal)
	}
	rig.MustEqual(t, "the shop's table", query(t, db, `TABLE shop.orders`), "ours")
	rig.MustEqual(t, "the live rows", allRows(t, db), live)
}
