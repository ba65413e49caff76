// Package ordering is the commit protocol: the gate decides first, and the log has the last word.
//
// Commands wait in an inbox for each voucher. Its worker sends them to the gate in one call, appends
// the gate's outbox to the log on condition that the log still ends at the gate's mark, answers, and
// confirms. Nothing is ever undone. A process that dies leaves its events in the outbox for the next
// call, and a gate that disagrees with the log is rebuilt from it, after which the commands run again.
//
// A request goes through these states. The words on the arrows that leave "decided" and "waiting"
// are the verdicts of proof.go:
//
//	                      ┌──────────────────────┐
//	admitted ──▶ ready ──▶│ decided by the gate  │─────────────────── answer ──▶ answered
//	             ▲ ▲ ▲    └──┬───────┬────────┬──┘                                  ▲  ▲
//	             │ │ └ retry ┘     check     wait                                   │  │
//	             │ │                 │        ▼                                     │  │
//	             │ └──── retry ──────┼── waiting for its chunk ──────── answer ─────┘  │
//	             │                   ▼                                                 │
//	             └─ not level ─ compared with the log ───────────────── level ─────────┘
//
// A halt fails a request in any state, and its caller gives up on it after four seconds. A gate
// that is missing or stale is reloaded, and all requests are ready again. If they only read the
// voucher, it gets a summary: a gate without records, whose answers are proven like any other's.
//
// The parts, each in the file of its name:
//
//	admission   the limits on queued commands, and one inbox for each voucher
//	crowd       keeps one caller from filling a long queue
//	worker      the loop that serves one inbox; settle.go is its part after the gate's reply
//	backlog     the worker's requests: ready for a call, or waiting for a chunk
//	caller      makes the call to the gate
//	committer   takes the outbox to the log, and confirms it
//	ahead       decides the next batch during an append
//	checker     compares the gate with the log, for answers that append nothing
//	proof       says whether an answer may be given; pure functions
//	appender    joins the appends of all workers into group commits
package ordering
