package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/pause"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
	"voucherd/redisscripts"
)

// changesAroundLoss is how much the shoppers do before the backup, after it, and after the recovery.
const changesAroundLoss = 25

// loseTheLog destroys the log's disks under trade, and recovers from a backup and the witnesses.
// One seed in four has no backup.
func (r *run) loseTheLog(found *violations) {
	backup, hasBackup := filepath.Join(r.Dir, "backup"), r.seed%4 != 0
	if hasBackup {
		r.runTool(found, "log", "backup", backup)
	}
	r.loadGates()
	stopShopping := r.startShoppers("survivor", 300)
	defer stopShopping()
	r.awaitChanges(found)
	if hasBackup {
		r.runTool(found, "log", "backup", backup)
	}
	r.awaitChanges(found)

	l := &loss{from: time.Since(r.start)}
	l.before = r.destroyLog()
	r.T.Logf("%6.2fs the log is lost, with %d events", l.from.Seconds(), len(l.before))
	if !hasBackup {
		backup = filepath.Join(r.Dir, "empty.jsonl")
		rig.Check(r.T, os.WriteFile(backup, []byte(`{"end":true,"events":0}`), 0o600))
	}
	r.runTool(found, "log", "import", backup)
	if result := r.Run("reconcile"); result.Exit != 1 {
		found.add(toolFailed, "reconcile after the loss: exit %d\n%s", result.Exit, result)
	}
	l.outboxes = r.readOutboxes()
	rig.Check(r.T, r.DB().Select(&l.inPostgres, `SELECT ticket FROM voucherd.entries`))
	r.runTool(found, "reconcile", "--recover")
	l.to, r.loss = time.Since(r.start), l
	r.faults = append(r.faults, "the log's disk lost")
	for _, i := range r.instances {
		i.logsBeforeRecovery = len(i.Logs())
	}
	if len(*found) == 0 {
		r.awaitChanges(found)
	}
}

func (r *run) runTool(found *violations, args ...string) {
	if result := r.Run(args...); result.Exit != 0 {
		found.add(toolFailed, "%v: exit %d\n%s", args, result.Exit, result)
	}
}

// loadGates gives every voucher a witness with all its orders, whatever the storm has flushed.
func (r *run) loadGates() {
	c := r.newClient(r.world, "loader", r.dice(250), 30*time.Second)
	for _, v := range vouchers {
		testkit.Eventually(r.T, "the gate of "+v.id, func() bool {
			answer := c.ask(operation{Action: order, Voucher: v.id, User: c.newToken()})
			return !answer.undecided()
		})
	}
}

func (r *run) awaitChanges(found *violations) {
	ctx, cancel := context.WithTimeout(r.T.Context(), settleTime)
	defer cancel()
	before, _ := r.progress()
	for now := before; now < before+changesAroundLoss; now, _ = r.progress() {
		if !pause.For(ctx, 10*time.Millisecond) {
			found.add(tooLittle, "%d acknowledged changes in %s, around the loss of the log", now-before, settleTime)
			return
		}
	}
}

// destroyLog kills the log's servers and empties their disks. In between it reads them, out of the
// instances' sight, to know what the recovery has to bring back.
func (r *run) destroyLog() []event {
	onServers := func(do func(*server) error) {
		var errs []error
		for _, s := range r.logs {
			errs = append(errs, do(s))
		}
		rig.Check(r.T, errors.Join(errs...))
	}
	hide := func(hidden bool) {
		for _, i := range r.instances {
			for _, proxy := range i.routes[theLog].proxies {
				proxy.Refuse(hidden)
			}
		}
	}
	kill, start := func(s *server) error { return s.Kill() }, func(s *server) error { return s.Start(r.T.Context()) }
	hide(true)
	defer hide(false)
	onServers(kill)
	onServers(start)
	events := r.readLog()
	onServers(kill)
	onServers(func(s *server) error { return rig.EmptyDisk(s.Server) })
	onServers(start)
	r.awaitElection()
	return events
}

// readOutboxes returns what the halted gates have proposed, which a recovery takes for done.
func (r *run) readOutboxes() (events []event) {
	gate := redisscripts.NewGate(r.gateClient)
	for _, v := range vouchers {
		snapshot, err := gate.Inspect(r.T.Context(), v.id)
		rig.Check(r.T, err)
		for _, chunk := range snapshot.Outbox {
			for i := 0; i < len(chunk.Events) && snapshot.State == redisscripts.Halted; i++ {
				var e event
				rig.Check(r.T, json.Unmarshal(eventstore.Encode(&chunk.Events[i]), &e))
				events = append(events, e)
			}
		}
	}
	return events
}
