package ordering

import (
	"sync"
	"time"

	"voucherd/internal/metrics"
)

const (
	maxQueuedPerVoucher = 10_000
	maxQueued           = 30_000
	// An inbox is cold until its voucher is known to exist. Anybody can make up ids, so cold inboxes
	// are few, and their workers need a slot to call a store. The log has slots of its own, so that
	// a voucher which the gate knows does not wait behind look-ups of made-up ids.
	maxColdInboxes              = 4096
	coldGateSlots, coldLogSlots = 8, 4
	// A worker needs a slot to send bulky terms, so that orders never queue behind megabytes of them.
	bulkSlots = 16
)

// admission puts requests into their voucher's inbox, and refuses them past its limits.
type admission struct {
	startWorker                    func(*inbox)
	metrics                        *metrics.Set
	gateSlots, logSlots, bulkSlots chan struct{}
	turns                          turns

	// mu also guards the requests of every inbox.
	mu      sync.Mutex
	inboxes map[string]*inbox
	crowd   crowd
	cold    int
	queued  int
	closed  bool
}

func newAdmission(set *metrics.Set, startWorker func(*inbox)) *admission {
	return &admission{
		startWorker: startWorker, metrics: set, inboxes: map[string]*inbox{}, crowd: newCrowd(), turns: make(turns, turnsAtOnce),
		gateSlots: make(chan struct{}, coldGateSlots), logSlots: make(chan struct{}, coldLogSlots), bulkSlots: make(chan struct{}, bulkSlots),
	}
}

// pendingAnswer is what a caller waits for after it has been admitted.
type pendingAnswer struct {
	// request is the caller's own, or an equal read that was queued already.
	request  *request
	deadline time.Time
	// delay is how long the caller waits after the answer.
	delay time.Duration
}

func (a *admission) admit(voucherID string, r *request) (pendingAnswer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return pendingAnswer{}, errShuttingDown
	}
	crowded := a.queued >= crowdedFrom
	if crowded {
		if shared := a.crowd.share(voucherID, r); shared != nil {
			return pendingAnswer{request: shared, deadline: r.deadline, delay: delayForNewSharer(shared)}, nil
		}
	}
	in := a.inboxes[voucherID]
	switch {
	case a.queued >= maxQueued, in == nil && a.cold >= maxColdInboxes, in != nil && len(in.requests) >= maxQueuedPerVoucher:
		return pendingAnswer{}, errOverloaded
	case crowded && !a.crowd.enter(voucherID, r):
		return pendingAnswer{}, errBuyerOverloaded
	case in == nil:
		in = &inbox{admission: a, voucherID: voucherID, arrived: make(chan struct{}, 1)}
		a.inboxes[voucherID] = in
		a.cold++
		a.startWorker(in)
	}
	in.add(r)
	return pendingAnswer{request: r, deadline: r.deadline}, nil
}

func (a *admission) queuedCommands() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.queued
}

func (a *admission) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}
