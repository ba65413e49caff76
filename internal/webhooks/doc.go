// Package webhooks sends the log's events to HTTP endpoints, by the Standard Webhooks specification.
//
// Each endpoint has two loops, and each loop runs on one instance at a time:
//
//	log ──intake──▶ queue in Postgres ──sender──▶ endpoint
//
// The intake is a subscription. In one transaction it queues a batch, moves its checkpoint, and
// raises the mark of each voucher. It pauses while the queue is full, so the backlog of an endpoint that
// is down stays in the log. The sender deletes an event from the queue after the endpoint has accepted it. So
// a crash loses nothing, and repeats only what was accepted since the sender last wrote to Postgres.
//
// The checkpoint is a position, which an import changes. The marks are versions, which it keeps, so they
// find the place again. A note in the log's server says that the endpoint is known, so that a Postgres
// which has lost it does not take it for a new one.
package webhooks
