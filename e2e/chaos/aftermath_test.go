package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/eventstore"
	"voucherd/internal/pause"
)

// settleTime is for a loaded machine: only a failing run waits it out.
const settleTime = 90 * time.Second

// checkAftermath sells what is left, and audits the stores once they are at rest.
func (r *run) checkAftermath(found *violations) {
	ctx, cancel := context.WithTimeout(r.T.Context(), settleTime)
	defer cancel()
	db := r.DB()
	var log []event
	var unsettled violations
	closer := r.newClient(r.world, "closer", r.dice(251), 30*time.Second)
	paying, stopPaying := context.WithCancel(ctx)
	var payer sync.WaitGroup
	payer.Go(func() { r.newClient(r.world, "payer", r.dice(252), 30*time.Second).payOffers(paying, db) })
	// Orders still expire and lapse, and commands whose clients have left may give units back.
	for settled := false; !settled; settled = len(unsettled) == 0 || !pause.For(ctx, 200*time.Millisecond) {
		r.sellTheRest(ctx)
		unsettled = nil
		log = r.loss.mend(r.readLog(), &unsettled)
		unsettled = append(unsettled, r.unsettled(log, db, closer)...)
	}
	stopPaying()
	payer.Wait()
	r.T.Logf("%6.2fs at rest, with %d events", time.Since(r.start).Seconds(), len(log))
	if r.loss != nil && len(r.loss.forgotten) > 0 {
		r.T.Logf("no store had the replaced tickets %+v", r.loss.forgotten)
	}
	r.judged = log
	if closer.readDraw().isClosed() {
		closer.ask(operation{Action: readTickets, Voucher: drawn.id})
	}
	_, wrong := audit(r.loss.mendAnswers(r.operations()), log, checkerPatience)
	*found = append(append(*found, wrong...), unsettled...)

	r.awaitWebhooks(found)
	r.T.Logf("%6.2fs the webhooks are judged", time.Since(r.start).Seconds())
	r.runTool(found, "reconcile", "--deep")
	r.runTool(found, "log", "verify")
	r.verifyDraw(found)
	r.checkNothingHalted(found)
}

// checkNothingHalted reads the logs, since a halt may have met no client.
func (r *run) checkNothingHalted(found *violations) {
	for _, i := range r.instances {
		for line := range strings.Lines(i.Logs()[i.logsBeforeRecovery:]) {
			if strings.Contains(line, "halting the voucher") {
				found.add(halted, "%s", line)
			}
		}
	}
}

// unsettled is empty once every unit is sold for good and Postgres and the gate's entries equal the log.
func (r *run) unsettled(log []event, db *sqlx.DB, reader *client) (found violations) {
	sales := map[string]*sale{}
	for _, v := range vouchers {
		sales[v.id] = foldSale(v.id, log, new(violations)) // The audit reports these.
		checkAtRest(sales[v.id], &found)
	}
	stored, err := readTables(db)
	if err != nil {
		found.add(postgresDiffers, "%v", err)
	}
	for id, row := range stored.vouchers {
		row.Version = r.loss.unbrokenVersion(id, row.Version)
		stored.vouchers[id] = row
	}
	if r.loss != nil {
		stored.entries = append(stored.entries, r.loss.forgotten...)
	}
	checkTables(sales, stored, &found)
	checkSignature(sales[drawn.id].list().draw, r.beacon, &found)
	for _, v := range listed {
		if len(found) == 0 { // The reads are many, and mean nothing while the list moves.
			checkEntriesAtRest(sales[v.id], reader.readEntries(sales[v.id]), &found)
		}
	}
	return found
}

func (r *run) sellTheRest(ctx context.Context) {
	var sellers sync.WaitGroup
	// The crowd may leave hundreds of units, so its voucher gets several buyers.
	for i, v := range slices.Concat(shopped, listed, slices.Repeat([]voucher{rushed}, 8)) {
		c := r.newClient(r.world, fmt.Sprint("late", len(r.operations()), "-", i), r.dice(200+i), 30*time.Second)
		sellers.Go(func() { c.buyAll(ctx, v) })
	}
	sellers.Wait()
}

func (c *client) buyAll(ctx context.Context, v voucher) {
	for ctx.Err() == nil {
		switch answer := c.ask(operation{Action: order, Voucher: v.id, User: c.newToken()}); {
		case answer.Outcome == ok && v.payWithin != "":
			c.ask(operation{Action: pay, Voucher: v.id, Order: answer.Order})
		case answer.Outcome == ok:
		case answer.Outcome == "paused":
			c.ask(operation{Action: patch, Voucher: v.id, Token: c.newToken(), Stock: c.highestStock(v)})
		case answer.undecided():
			pause.For(ctx, 50*time.Millisecond)
		default:
			return
		}
	}
}

func (c *client) highestStock(v voucher) int64 {
	stock := int64(v.stock)
	for _, o := range c.operations() {
		if o.Voucher == v.id {
			stock = max(stock, o.Stock)
		}
	}
	return stock
}

// readLog waits for a log that is still recovering.
func (w *world) readLog() []event {
	ctx, cancel := context.WithTimeout(w.T.Context(), settleTime)
	defer cancel()
	for {
		log, err := w.tryReadLog(ctx)
		if err == nil {
			return log
		}
		if !pause.For(ctx, 200*time.Millisecond) {
			w.T.Fatalf("cannot read the log: %v", err)
		}
	}
}

func (w *world) tryReadLog(ctx context.Context) (events []event, err error) {
	log, err := w.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if len(w.logs) > 1 { // A deposed leader may still serve reads.
		if err := log.Barrier(ctx); err != nil {
			return nil, err
		}
	}
	for record, err := range log.Read(ctx, "", eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		if !record.IsEvent() && record.Foreign == nil {
			continue // A barrier.
		}
		var e event
		if err := json.Unmarshal(record.Data, &e); err != nil {
			return nil, fmt.Errorf("position %s: %w", record.Position, err)
		}
		events = append(events, e)
	}
	return events, nil
}
