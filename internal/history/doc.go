// Package history reads vouchers out of the log. It alone decides which messages belong to a
// voucher's history, which are skipped, and when the log has lost an event.
//
// It writes nothing but barriers, and leaves it to its callers to halt or stall a voucher.
package history
