package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// program is the built example, on a deployment's log and a database of its own.
type program struct {
	t       *testing.T
	d       *rig.Deployment
	db      *sqlx.DB
	dbURL   string
	binary  string
	logPath string
	process *exec.Cmd
}

func newProgram(t *testing.T, binary string) *program {
	t.Parallel()
	p := &program{t: t, d: rig.New(t, rig.JetStream), dbURL: testkit.Database(t), binary: binary, logPath: filepath.Join(t.TempDir(), "readmodel.log")}
	p.db = sqlx.MustOpen("postgres", p.dbURL)
	t.Cleanup(func() {
		p.kill()
		p.db.Close()
		if t.Failed() {
			t.Logf("the program has printed:\n%s", p.logs())
		}
	})
	return p
}

func (p *program) start(flags ...string) {
	p.t.Helper()
	logs, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	rig.Check(p.t, err)
	defer logs.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	p.t.Cleanup(cancel)
	p.process = exec.CommandContext(ctx, p.binary, append(flags, "-nats", p.d.LogURL, "-postgres", p.dbURL)...)
	p.process.Stderr = logs
	rig.Check(p.t, p.process.Start())
}

// wait returns the exit status.
func (p *program) wait() int {
	_ = p.process.Wait() // The status says it all.
	return p.process.ProcessState.ExitCode()
}

// kill is kill -9.
func (p *program) kill() {
	if p.process != nil && p.process.ProcessState == nil {
		_ = p.process.Process.Kill() // It may have ended by itself.
		p.wait()
	}
}

func (p *program) logs() string {
	logs, _ := os.ReadFile(p.logPath) // There are none before the first start.
	return string(logs)
}

// sequence is zero until the program has made its tables.
func (p *program) sequence() uint64 {
	saved, _ := loadCheckpoint(p.t.Context(), p.db.DB)
	return saved.sequence
}

// awaitEnd waits until the program has handled all that the log holds now.
func (p *program) awaitEnd() {
	p.t.Helper()
	stream, err := p.d.JetStream().Stream(p.t.Context(), "VOUCHERS")
	rig.Check(p.t, err)
	last, err := stream.GetLastMsgForSubject(p.t.Context(), "vouchers.>")
	rig.Check(p.t, err)
	testkit.Eventually(p.t, "the program to reach the log's end", func() bool {
		saved, err := loadCheckpoint(p.t.Context(), p.db.DB)
		return err == nil && saved == checkpoint{sequence: last.Sequence, storedAt: last.Time.UnixNano()}
	})
}

// lines gives a line for each row of a query that has the columns of revenue.hourly.
func lines(t *testing.T, db *sqlx.DB, query string) string {
	t.Helper()
	var rows []string
	rig.Check(t, db.Select(&rows, `SELECT format('%s %s %s paid %s/%s refunded %s/%s', shop_id, currency,
		to_char(hour AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24'), payments, paid, refunds, refunded)
		FROM (`+query+`) AS figures ORDER BY shop_id COLLATE "C", currency COLLATE "C", hour`))
	return strings.Join(rows, "\n")
}

func (p *program) wantRevenue(want ...string) {
	p.t.Helper()
	if got := lines(p.t, p.db, `SELECT * FROM revenue.hourly`); got != strings.Join(want, "\n") {
		p.t.Fatalf("the revenue is\n%s\nand not\n%s", got, strings.Join(want, "\n"))
	}
}

// wantRevenueOfOrders compares with voucherd's own table of orders, which has the given number of payments.
func (p *program) wantRevenueOfOrders(payments int, voucherIDs ...string) {
	p.t.Helper()
	for _, id := range voucherIDs {
		p.d.AwaitProjected(id)
	}
	db := p.d.DB()
	var paid int
	rig.Check(p.t, db.Get(&paid, `SELECT count(paid_at) FROM voucherd.orders`))
	if paid != payments {
		p.t.Fatalf("voucherd has %d payments, and not %d", paid, payments)
	}
	p.awaitEnd()
	p.wantRevenue(lines(p.t, db, `
		SELECT shop_id, currency, date_trunc('hour', at, 'UTC') AS hour,
			count(*) FILTER (WHERE is_payment) AS payments, coalesce(sum(amount) FILTER (WHERE is_payment), 0) AS paid,
			count(*) FILTER (WHERE NOT is_payment) AS refunds, coalesce(sum(amount) FILTER (WHERE NOT is_payment), 0) AS refunded
		FROM voucherd.orders, LATERAL (VALUES (true, paid_at), (false, refunded_at)) AS step(is_payment, at)
		WHERE at IS NOT NULL GROUP BY 1, 2, 3`))
}

// sell orders a unit, takes the given steps, and returns the order's id.
func sell(t *testing.T, api *rig.Instance, voucherID, buyer string, steps ...string) string {
	t.Helper()
	id := rig.Retry(func() rig.Reply { return api.Order(voucherID, buyer, "cart") }).Want(t, "201").Get("id")
	take(t, api, voucherID, id, steps...)
	return id
}

func take(t *testing.T, api *rig.Instance, voucherID, orderID string, steps ...string) {
	t.Helper()
	for _, step := range steps {
		rig.Retry(func() rig.Reply { return api.Step(voucherID, orderID, step, step+"-1") }).Want(t, "200")
	}
}
