// Package domain holds the rules of a sale, free of I/O.
//
// A voucher is its events. [Tally] folds them into counts in constant memory, [Sale] folds them
// into every order, and both refuse an event that does not follow from the one before.
//
// [Sale.Propose] decides every command. Only the rule for placing an order has a second copy, in
// the gate's Lua, and a property test holds the two to the same answers.
//
// Each feature has one file with its commands, events and rules, such as offer.go, place.go, steps.go,
// redemption.go, validity.go, waitlist.go and draw.go. eventtypes.go lists all events.
package domain
