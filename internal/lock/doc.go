// Package lock is a re-entrant lock with a lease, on one Redis or on several independent ones.
//
// The servers own the truth: a lock belongs to whoever has their token in the key
// voucherd:lock:<name> on a quorum of them. A watchdog renews the lease, so a holder that dies
// leaves its key for one lease at most, and so does a call that reaches a server late.
//
// The lock saves work; it cannot make work safe. A server that is flushed, restarted or failed over
// forgets the key, and the holder hears of it only at its next renewal, up to a third of a lease
// later. A holder that was paused hears of it when it wakes. Until then two may be at work.
//
// Waiters in different processes are served in no particular order.
package lock
