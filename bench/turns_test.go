package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// burstTime is short, because a shared machine changes its pace within seconds.
const burstTime = 2 * time.Second

// burst is what one binary has done in one turn.
type burst struct {
	// answers counts those of the kind that is measured.
	answers int64
	// untilStored begins with the load too, and ends when Postgres has what was answered.
	untilAnswered, untilStored time.Duration
}

// contender readies a deployment, and returns the function that takes one turn on it.
type contender func(*testing.B, *rig.Deployment) (takeTurn func() burst)

// inTurns gives each binary stores of its own, and loads one at a time in short bursts: A B, B A, A B
// and so on, until each has had the time of a run.
func inTurns(prepare contender) func(*testing.B, []string) []reading {
	return func(b *testing.B, binaries []string) []reading {
		takeTurn, totals := make([]func() burst, len(binaries)), make([]burst, len(binaries))
		for n, binary := range binaries {
			takeTurn[n] = prepare(b, newDeployment(b, rig.JetStream).WithBinary(binary))
		}
		turns := []int{0, 1}
		for range max(*runTime/burstTime, 1) {
			for _, n := range turns {
				result := takeTurn[n]()
				totals[n].answers += result.answers
				totals[n].untilAnswered += result.untilAnswered
				totals[n].untilStored += result.untilStored
			}
			slices.Reverse(turns)
		}
		var readings []reading
		for _, total := range totals {
			answers := float64(total.answers)
			readings = append(readings, reading{answered: answers / total.untilAnswered.Seconds(), stored: answers / total.untilStored.Seconds()})
		}
		return readings
	}
}

// projection watches Postgres follow the vouchers v1, v2 and so on.
type projection struct {
	b        *testing.B
	db       *sqlx.DB
	api      *rig.Instance
	vouchers int
}

func watchProjection(b *testing.B, d *rig.Deployment, api *rig.Instance, vouchers int) *projection {
	p := &projection{b: b, db: d.DB(), api: api, vouchers: vouchers}
	p.awaitCaughtUp()
	return p
}

// burstOf runs loads in which each accepted request makes one event. It returns only when the projector
// is idle, since one that caught up later would do its work for free, and slow the other binary's turn.
func (p *projection) burstOf(loads ...load) (total burst, results []wrkResult) {
	before := p.eventsStored()
	results = wrkTogether(p.b, loads...)
	for _, result := range results {
		total.answers += result.requests - result.refusals
		total.untilAnswered = max(total.untilAnswered, result.took)
	}
	if total.answers == 0 {
		p.b.Fatal("no request was accepted")
	}
	p.awaitEvents(before + total.answers)
	total.untilStored = time.Since(results[0].started)
	p.awaitCaughtUp() // With the requests that were under way when wrk ended.
	return total, results
}

// eventsStored adds up versions, because counting rows so often would slow the projector.
func (p *projection) eventsStored() (events int64) {
	rig.Check(p.b, p.db.Get(&events, `SELECT coalesce(sum(version), 0) FROM voucherd.vouchers`))
	return events
}

// awaitEvents looks at a steady pace, since the wait is part of a figure.
func (p *projection) awaitEvents(events int64) {
	giveUp := time.Now().Add(time.Minute)
	for p.eventsStored() < events {
		if time.Now().After(giveUp) {
			p.b.Fatalf("Postgres has %d events of %d", p.eventsStored(), events)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (p *projection) awaitCaughtUp() {
	testkit.Eventually(p.b, "Postgres to catch up", func() bool {
		inPostgres := p.eventsStored()
		var live int64
		for n := range p.vouchers {
			live += voucherNumber(p.b, p.api, fmt.Sprint("v", n+1), "version")
		}
		return inPostgres >= live
	})
}

func (p *projection) orderRows() (rows int64) {
	rig.Check(p.b, p.db.Get(&rows, `SELECT count(*) FROM voucherd.orders`))
	return rows
}
