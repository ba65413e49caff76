// Package ordering is the commit protocol: the gate proposes, the log decides.
//
// Commands wait in a queue for each voucher. Its worker sends them to the gate in one call, appends
// the gate's outbox to the log on condition that the log still ends at the gate's mark, answers, and
// confirms. Nothing is ever undone. A process that dies leaves its events in the outbox for the next
// call, and a gate that disagrees with the log is rebuilt from it, after which the commands run again.
//
// An answer is given only when the version that it depends on is known to be in the log, by one of
// three proofs: this worker's own append, the receipt of the call's chunk, or the gate's mark in the
// very call that gave the answer. A version number from an earlier call proves nothing, because a
// Redis that went back in time gives it out again.
package ordering
