package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"voucherd/internal/pause"
)

const (
	// stormTime is extended on a slow machine until enough has happened, up to longestStorm.
	stormTime, longestStorm = 8 * time.Second, 3 * time.Minute

	leastFaults, leastChanges = 8, 150
)

// run is one seed on one world.
type run struct {
	*world
	market
	seed  uint64
	deck  []fault
	tally tally
	// loss is nil until the log has been lost and recovered.
	loss *loss
	// judged is the latest log that the model was given.
	judged       []event
	drawnInStorm atomic.Bool

	faultsMu sync.Mutex
	faults   []string
}

func newRun(w *world, seed uint64, deck []fault) *run {
	for _, v := range vouchers {
		w.instances[0].Create(v.body())
	}
	staffTokens := map[string]string{}
	for _, name := range tills {
		staffTokens[name] = w.StaffToken("till", name, shopOfTheTills)
	}
	return &run{world: w, market: market{recorder: &recorder{start: time.Now(), staffTokens: staffTokens}}, seed: seed, deck: deck}
}

// dice returns one of the seed's independent streams.
func (r *run) dice(stream int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(stream))) }

// execute returns what the run has found.
func (r *run) execute() violations {
	r.scheduleDraw()
	r.storm()
	changes, _ := r.progress()
	r.T.Logf("%6.2fs healed, after %d acknowledged changes", time.Since(r.start).Seconds(), changes)
	// A sale that is broken already may never settle.
	r.judged = r.readLog()
	if _, found := audit(r.operations(), r.judged, checkerPatience); len(found) > 0 {
		return found
	}
	found := r.shortfall()
	r.awaitReady()
	r.checkNothingHalted(&found)
	if r.loseTheLog(&found); len(found) == 0 {
		r.checkAftermath(&found)
	}
	return found
}

// storm lets the clients trade under faults, and returns with every fault healed.
func (r *run) storm() {
	defer r.startShoppers("shopper", 100)()
	striking, stopStriking := context.WithTimeout(r.T.Context(), longestStorm)
	var lanes sync.WaitGroup
	// Two lanes, so that faults sometimes overlap.
	lanes.Go(func() { r.strike(striking, r.dice(1), 300*time.Millisecond) })
	lanes.Go(func() { r.strike(striking, r.dice(2), 1200*time.Millisecond) })
	// The crowd strikes faults too, so it stops with the lanes.
	lanes.Go(func() { newCrowd(r).play(striking) })
	lanes.Go(func() { r.followDraw(striking) })

	for pause.For(striking, 100*time.Millisecond) {
		_, halted := r.progress()
		enough := time.Since(r.start) > stormTime && !r.waitsForDraw() && len(r.shortfall()) == 0
		if halted || enough || r.T.Failed() {
			break
		}
	}
	stopStriking()
	lanes.Wait()
}

func (r *run) startShoppers(name string, firstDice int) (stop func()) {
	trading, stopTrading := context.WithCancel(r.T.Context())
	var clients sync.WaitGroup
	// Some wait for the 503, and some leave while their command is still running.
	patiences := []time.Duration{600 * time.Millisecond, 600 * time.Millisecond, 6 * time.Second}
	for i := range shopperCount {
		shopper := r.newClient(r.world, fmt.Sprint(name, i), r.dice(firstDice+i), patiences[i%len(patiences)])
		clients.Go(func() { shopper.shop(trading) })
	}
	for i, till := range tills {
		cashier := r.newClient(r.world, name+"-"+till, r.dice(firstDice+shopperCount+i), patiences[i%len(patiences)])
		clients.Go(func() { cashier.serveAt(trading, till) })
	}
	operator := r.newClient(r.world, name+"-operator", r.dice(firstDice-1), 6*time.Second)
	clients.Go(func() { operator.operate(trading) })
	for i := range entrantCount {
		buyer := r.newClient(r.world, fmt.Sprint(name, "-entrant", i), r.dice(firstDice+50+i), patiences[i%len(patiences)])
		clients.Go(func() { buyer.queueUp(trading) })
	}
	keeper := r.newClient(r.world, name+"-keeper", r.dice(firstDice-2), 600*time.Millisecond)
	clients.Go(func() { keeper.operateLists(trading) })
	return func() {
		stopTrading()
		clients.Wait()
	}
}

// strike deals faults from a shuffled deck, so that a long run meets them all.
func (r *run) strike(ctx context.Context, dice *rand.Rand, longestGap time.Duration) {
	for {
		for _, card := range dice.Perm(len(r.deck)) {
			// The fault has dice of its own, since how often it rolls may depend on timing.
			f, hold, own := r.deck[card], rollHold(dice), rand.New(rand.NewPCG(dice.Uint64(), 0))
			if !r.awaitTrade(ctx) || !pause.For(ctx, between(dice, 0, longestGap)) {
				return
			}
			r.inflict(f, own, hold)
		}
	}
}

// inflict returns once the fault has healed. If it cannot, the test fails, which ends the storm.
func (r *run) inflict(f fault, dice *rand.Rand, hold time.Duration) {
	r.T.Logf("%6.2fs %s, for %s", time.Since(r.start).Seconds(), f.name, hold.Round(time.Millisecond))
	if err := f.strike(r.world, dice, hold); err != nil {
		r.T.Errorf("%s: %v", f.name, err)
		return
	}
	r.faultsMu.Lock()
	defer r.faultsMu.Unlock()
	r.faults = append(r.faults, f.name)
}

// awaitTrade waits for acknowledged changes: a fault teaches little where nothing is happening.
func (r *run) awaitTrade(ctx context.Context) bool {
	before, _ := r.progress()
	due := before + 1
	if r.inOvertime() {
		due += leastChanges / 4 // The run goes on only for want of changes.
	}
	for pause.For(ctx, 10*time.Millisecond) {
		now, _ := r.progress()
		if now >= due && !r.waitsForCrowd() {
			return true
		}
	}
	return false
}

// inOvertime says that the storm has had its time and its faults.
func (r *run) inOvertime() bool {
	return time.Since(r.start) > stormTime && len(r.struck()) >= leastFaults
}

// waitsForCrowd says that faults have spoiled the crowd's rounds so far. No more strike until one
// has succeeded, so that a run does not fail by bad luck.
func (r *run) waitsForCrowd() bool { return r.inOvertime() && len(r.tally.shortfall()) > 0 }

func (r *run) struck() []string {
	r.faultsMu.Lock()
	defer r.faultsMu.Unlock()
	return slices.Clone(r.faults)
}

func (r *run) shortfall() violations {
	history := r.operations()
	return slices.Concat(shortfall(history, len(r.struck())), listShortfall(history), r.tally.shortfall())
}

// requiredAnswers are by kind of request and outcome.
var requiredAnswers = []string{
	"order: ok", "order: sold_out", "order: already_ordered", "pay: ok", "cancel: ok", "redeem: ok", "refund: ok",
	"read order: ok", "read voucher: ok", "patch: ok", "free order: ok",
	"redeem by code alone: ok", "redeem by code and voucher: ok", "unredeem: ok",
	"repeated redeem: ok", "repeated redeem: redemption_undone", "repeated unredeem: ok",
}

// shortfall says what a run lacks to mean anything. Crowd, tills and lists do not make up for idle shoppers.
func shortfall(history []*operation, faults int) (found violations) {
	changes, seen, hasLapse := 0, map[string]bool{}, false
	for _, o := range history {
		if o.Voucher == rushed.id || isListed(o.Voucher) {
			continue
		}
		if o.acknowledgedChange() && o.Till == "" {
			changes++
		}
		seen[o.kind()+": "+o.Outcome] = true
		hasLapse = hasLapse || o.Status == "lapsed"
	}
	if faults < leastFaults || changes < leastChanges {
		found.add(tooLittle, "%d faults and %d acknowledged changes, where %d and %d are the least", faults, changes, leastFaults, leastChanges)
	}
	if !hasLapse {
		found.add(tooLittle, "no client has met a lapsed order")
	}
	for _, due := range requiredAnswers {
		if !seen[due] {
			found.add(tooLittle, "no %q", due)
		}
	}
	return found
}
