// Package reconciler compares the gate and the read model with the log, and mends them from it.
//
// Each store is compared with the log at that store's own version, and is read before the log. So
// a store that is merely behind is never called wrong, however busy the sale.
package reconciler

import (
	"fmt"
	"slices"

	"voucherd/domain"
)

// Verdict sums up one voucher.
type Verdict string

// The verdicts, from good to bad.
const (
	OK Verdict = "ok"
	// Lag means that all agree, and Postgres or the outbox has some way to go.
	Lag Verdict = "lag"
	// Unchecked means that a store did not answer.
	Unchecked Verdict = "unchecked"
	Drift     Verdict = "drift"
	Halted    Verdict = "halted"
)

// The stores that a finding can be about.
const (
	inGate     = "redis"
	inLog      = "log"
	inPostgres = "postgres"
)

// Report is the comparison of one voucher. Its JSON is what `reconcile --json` and the API give.
type Report struct {
	VoucherID string    `json:"voucher_id"`
	Verdict   Verdict   `json:"verdict"`
	Log       Side      `json:"log"`
	Gate      Side      `json:"redis"`
	Postgres  Side      `json:"postgres"`
	Findings  []Finding `json:"findings"`
	// Advice says what to do about a drift or a halt.
	Advice string `json:"advice,omitempty"`

	// Outbox counts the events that the gate has proposed and not seen committed.
	Outbox           int64   `json:"outbox"`
	OutboxAgeSeconds float64 `json:"outbox_age_seconds"`

	// DifferingOrders are those that a deep comparison found different in the gate or in Postgres.
	DifferingOrders []domain.ID `json:"differing_orders,omitempty"`
	// DifferingEntries names the buyers for whose entries the same is true.
	DifferingEntries []string `json:"differing_entries,omitempty"`
	// LostOrders are those of which the log lacks an event that the gate or Postgres has seen.
	LostOrders []LostOrder `json:"lost_orders,omitempty"`
	// LostEntries and LostDraw are the tickets and the draw of which the log lacks such an event.
	LostEntries []LostEntry  `json:"lost_entries,omitempty"`
	LostDraw    *domain.Draw `json:"lost_draw,omitempty"`

	// Repaired lists what was wrong before a repair, and SavedTo the file of what it dropped.
	Repaired []Finding `json:"repaired,omitempty"`
	SavedTo  string    `json:"saved_to,omitempty"`
	// Restored counts the orders that a recovery has restated, and NotRestored says what it could not.
	Restored    int      `json:"restored_orders,omitempty"`
	NotRestored []string `json:"not_restored,omitempty"`
	// RestoredEntries counts the tickets that are as they were again. RestoredDraw says that the draw has been restated.
	RestoredEntries int  `json:"restored_entries,omitempty"`
	RestoredDraw    bool `json:"restored_draw,omitempty"`
	// LossAccepted says that the lost orders and entries have been dropped.
	LossAccepted bool `json:"loss_accepted,omitempty"`
	// KeysLost says that restored orders lack their idempotency keys, which only the gate has.
	KeysLost bool `json:"idempotency_keys_lost,omitempty"`

	damage damage
	// logHasReplicas is set only where events are missing.
	logHasReplicas bool
	evidence       *evidence
	lostTerms      []seenTerms
	// needsReload says that a reload would mend a finding, or halt the voucher for it.
	needsReload bool
	// salesDiffer says that a finding is about the sales by the minute, which only a deep comparison reads.
	salesDiffer bool
	// wasHalted says that the gate was halted before the comparison began.
	wasHalted bool
	// futureTime is the time of the last event, if that lies ahead of the clocks.
	futureTime domain.Time
}

// damage is what is wrong with a voucher's log.
type damage int

const (
	undamaged damage = iota
	// lostEnd leaves a valid history, so it alone can be accepted.
	lostEnd
	lostMiddle
	unexplainedGap
	brokenEvent
	unreadableEvent
)

func (d damage) isLoss() bool { return d == lostEnd || d == lostMiddle }

// Side is a voucher as one store has it.
type Side struct {
	// State is "present", "absent", "unreachable", or the gate's "stale" or "halted".
	State     string       `json:"state"`
	Version   int64        `json:"version"`
	Remaining domain.Count `json:"remaining"`
	// Orders is the number of orders in the gate, or of rows in Postgres.
	Orders *int64 `json:"orders,omitempty"`
}

const present, absent, unreachable = "present", "absent", "unreachable"

// Finding is one thing that is wrong.
type Finding struct {
	Store  string `json:"store"`
	Detail string `json:"detail"`
}

// Agrees says whether nothing is known to be wrong.
func (r *Report) Agrees() bool { return r.Verdict == OK || r.Verdict == Lag }

func (r *Report) addFinding(store, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Store: store, Detail: fmt.Sprintf(format, args...)})
}

func (r *Report) hasFindingIn(store string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Store == store })
}

// conclude sets the verdict and the advice. postgresErr is why Postgres could not be read.
func (r *Report) conclude(postgresErr error) {
	command := "`voucherd reconcile --voucher " + r.VoucherID
	r.needsReload = r.hasFindingIn(inGate) || r.hasFindingIn(inLog)
	if r.futureTime != 0 && r.damage == undamaged {
		r.addFinding(inLog, "the voucher lives on the time %s, since an event was stamped by a clock that was ahead", r.futureTime)
	}
	const removal = "with `nats stream rmm VOUCHERS POSITION` or `XDEL {voucherd}:events POSITION`"
	switch {
	case r.damage == brokenEvent:
		r.Verdict, r.Advice = Halted, "Remove that message "+removal+", then run "+command+" --repair`."
	case r.damage == unreadableEvent:
		r.Verdict = Halted
		r.Advice = "If a later voucherd wrote that event, upgrade. Only if you know it to be foreign, remove it " + removal +
			". Then run " + command + " --repair`."
	case r.damage == unexplainedGap:
		r.Verdict = Halted
		r.Advice = "Restore a copy of the log that has the missing versions. Only if you know that message to be forged, remove it " +
			removal + ". Then run " + command + " --repair`. --accept-log cannot close a gap."
	case r.damage == lostMiddle:
		r.Verdict = Halted
		r.Advice = "Restore a copy of the log that has the missing versions and run " + command + " --repair`, or write them again from " +
			"the gate and Postgres with " + command + " --recover`. " +
			"--accept-log cannot close a gap: the events after it are acknowledged, and build on the lost ones."
	case r.damage == lostEnd:
		r.Verdict = Halted
		r.Advice = "Restore a newer copy of the log and run " + command + " --repair`, or write what it lacks again from the gate and Postgres with " +
			command + " --recover`. To give it up, run " + command + " --accept-log`."
	case r.Gate.State == string(Halted):
		r.Verdict, r.Advice = Halted, "Run "+command+" --repair`: it ends the halt if its cause has gone, and else names the cause."
	case len(r.Findings) > 0 && len(r.DifferingOrders)+len(r.DifferingEntries) > 0, r.salesDiffer:
		r.Verdict, r.Advice = Drift, "Run "+command+" --deep --repair`."
	case len(r.Findings) > 0:
		r.Verdict, r.Advice = Drift, "Run "+command+" --repair`."
	case postgresErr != nil:
		r.Verdict = Unchecked
	case r.Outbox > 0 || r.Postgres.Version < r.Log.Version:
		r.Verdict = Lag
	default:
		r.Verdict = OK
	}
	if r.logHasReplicas {
		r.Advice = "First let each of the other replicas lead, with `nats stream cluster step-down VOUCHERS`, and run " + command +
			" --repair`: one may still have the events. If none has: " + r.Advice
	}
	if postgresErr != nil {
		r.addFinding(inPostgres, "not compared: %v", postgresErr)
	}
	if r.Findings == nil {
		r.Findings = []Finding{}
	}
}

// Failed is the report on a voucher that could not be compared or repaired.
func Failed(voucherID, why string) *Report {
	unknown := Side{State: "unknown"}
	return &Report{
		VoucherID: voucherID, Verdict: Unchecked, Log: unknown, Gate: unknown, Postgres: unknown,
		Findings: []Finding{{Store: "error", Detail: why}},
	}
}
