package ordering

import (
	"testing"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/redisscripts"
)

func TestWhenAnAnswerIsProven(t *testing.T) {
	at := func(position uint64) eventstore.Position { return eventstore.Position{Major: position} }
	got := func(action domain.Action, outcome domain.Outcome, dependsOn int64) request {
		return request{command: domain.Command{Action: action}, answer: domain.Answer{Outcome: outcome, DependsOn: dependsOn}}
	}
	checked := func(r request, logEnd uint64) request {
		r.checkedAt, r.minLogPosition = time.Unix(1, 0), at(logEnd)
		return r
	}
	var (
		// The log has version 5 at position 50 in all of these.
		quiet    = commitState{committed: 5, tail: at(50), gateVersion: 5}
		lately   = commitState{committed: 5, tail: at(50), gateVersion: 5, levelLately: true}
		appended = commitState{committed: 5, tail: at(50), gateVersion: 5, hasChunk: true, level: true}
		// Versions 6 and 7 are in the outbox, from this call or from others.
		ownChunk    = commitState{committed: 5, tail: at(50), gateVersion: 7, hasChunk: true, levelLately: true}
		othersChunk = commitState{committed: 5, tail: at(50), gateVersion: 7, levelLately: true}
		partly      = commitState{committed: 5, tail: at(50), gateVersion: 7, hasChunk: true, level: true}

		view, exactView = got(domain.View, domain.Unchanged, 0), got(domain.View, domain.Unchanged, 0)
		soldOut         = got(domain.Place, domain.SoldOut, 5)
		notFound        = got(domain.Pay, domain.OrderNotFound, 0)
	)
	exactView.exact = true
	for name, row := range map[string]struct {
		request request
		state   commitState
		want    verdict
	}{
		"an order that this worker has appended":     {got(domain.Place, domain.Done, 5), appended, giveAnswer},
		"an order in the outbox":                     {got(domain.Place, domain.Done, 6), ownChunk, waitForChunk},
		"an order past what was appended":            {got(domain.Place, domain.Done, 7), partly, waitForChunk},
		"a repeat of an order in another's chunk":    {got(domain.Place, domain.Done, 6), othersChunk, retry},
		"a repeat of a committed order":              {got(domain.Place, domain.Done, 4), lately, checkLog},
		"a change in the outbox":                     {got(domain.Change, domain.Done, 6), ownChunk, retry},
		"a conflict":                                 {got(domain.Pay, redisscripts.Conflict, 0), appended, retry},
		"a conflict beside a chunk":                  {got(domain.Pay, redisscripts.Conflict, 0), ownChunk, retry},
		"sold out, and compared lately":              {soldOut, lately, giveAnswer},
		"sold out, and not compared":                 {soldOut, quiet, checkLog},
		"sold out by an order in the outbox":         {got(domain.Place, domain.SoldOut, 7), othersChunk, retry},
		"no such order, though compared lately":      {notFound, lately, checkLog},
		"no such order, beside an append":            {notFound, appended, giveAnswer},
		"no such order, beside a chunk":              {notFound, ownChunk, waitForChunk},
		"the gate has reached the checked log":       {checked(notFound, 50), quiet, giveAnswer},
		"the gate may yet reach the checked log":     {checked(notFound, 51), othersChunk, retry},
		"the gate has nothing to reach the log with": {checked(notFound, 51), quiet, checkLog},
		"a view":                            {view, lately, giveAnswer},
		"a view with events in the outbox":  {view, othersChunk, checkLog},
		"a view for a change":               {exactView, lately, checkLog},
		"a view of a voucher without event": {view, commitState{levelLately: true}, checkLog},
	} {
		if verdict := prove(&row.request, row.state); verdict != row.want {
			t.Errorf("%s: got %q, want %q", name, verdict, row.want)
		}
	}
}

func TestOnlyItsReceiptProvesAChunk(t *testing.T) {
	state := commitState{committed: 5, gateVersion: 7}
	for _, row := range []struct {
		version int64
		inLog   bool
		want    verdict
	}{{5, true, giveAnswer}, {5, false, retry}, {6, false, waitForChunk}, {7, false, waitForChunk}, {8, false, retry}} {
		if verdict := proveChunk(row.version, row.inLog, state); verdict != row.want {
			t.Errorf("%+v: got %q", row, verdict)
		}
	}
}

func TestARefusalIsInDoubtWhileItsCommandCanTakeEffect(t *testing.T) {
	refused, done := domain.Answer{Outcome: domain.SoldOut}, domain.Answer{Outcome: domain.Done}
	for name, row := range map[string]struct {
		request request
		want    bool
	}{
		"a first try":                 {request{answer: refused}, false},
		"after a call without reply":  {request{answer: refused, unanswered: true}, true},
		"its version is still free":   {request{answer: refused, decidedVersion: 6}, true},
		"its version has been taken":  {request{answer: refused, decidedVersion: 5}, false},
		"a success after a lost call": {request{answer: done, unanswered: true}, false},
	} {
		if got := refusalIsInDoubt(&row.request, 5); got != row.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
