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
// The checkpoint is a position in the log, and an import changes positions. It keeps versions, so after
// an import the marks, which are versions, give the new checkpoint. A note in the log's server records
// that the endpoint is known. So if Postgres loses an endpoint, it is not mistaken for a new one.
package webhooks
