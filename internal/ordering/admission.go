package ordering

import (
	"sync"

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
)

// admission puts requests into their voucher's inbox, and refuses them past its limits.
type admission struct {
	startWorker         func(*inbox)
	metrics             *metrics.Set
	gateSlots, logSlots chan struct{}

	// mu also guards the requests of every inbox.
	mu      sync.Mutex
	inboxes map[string]*inbox
	cold    int
	queued  int
	closed  bool
}

func newAdmission(set *metrics.Set, startWorker func(*inbox)) *admission {
	return &admission{
		startWorker: startWorker, metrics: set, inboxes: map[string]*inbox{},
		gateSlots: make(chan struct{}, coldGateSlots), logSlots: make(chan struct{}, coldLogSlots),
	}
}

func (a *admission) admit(voucherID string, r *request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	in := a.inboxes[voucherID]
	switch {
	case a.closed:
		return errShuttingDown
	case a.queued >= maxQueued, in == nil && a.cold >= maxColdInboxes, in != nil && len(in.requests) >= maxQueuedPerVoucher:
		return errOverloaded
	case in == nil:
		in = &inbox{admission: a, voucherID: voucherID, arrived: make(chan struct{}, 1)}
		a.inboxes[voucherID] = in
		a.cold++
		a.startWorker(in)
	}
	r.inbox = in
	in.requests = append(in.requests, r)
	a.queued++
	if len(in.requests) == 1 {
		select {
		case in.arrived <- struct{}{}:
		default:
		}
	}
	return nil
}

func (a *admission) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}
