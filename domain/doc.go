// Package domain holds the rules of a sale, free of I/O.
//
// A voucher is its events. [Tally] folds them into counts in constant memory, [Sale] folds them
// into every order, and both refuse an event that does not follow from the one before.
// [Sale.Decide] states what each command does. In production the gate's Lua script decides, and a
// property test holds the two to the same answers.
package domain
