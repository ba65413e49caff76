package domain

import "time"

// Action is what a command asks for.
type Action string

// Command is a request to one voucher. Running it twice has the effect of running it once.
type Command struct {
	Action Action
	// ID recognises a second run. For Place and Serve it becomes the order's id.
	ID ID

	// Actor goes into the command's events.
	Actor Actor
	// ShopID, unless empty, confines the command to that shop's vouchers.
	ShopID string

	// OrderID names the order to read or move. ShownCode names it too, and if both are set, both must fit.
	OrderID   ID
	ShownCode Code
	// UserID is the buyer for Place and the commands of a waiting list. For other actions it hides other
	// buyers' orders, unless empty.
	UserID string
	// Groups are the groups that the buyer is in, for Place and Enter.
	Groups Groups
	// NewTicket is the ticket that an Enter gives, unless the buyer keeps theirs.
	NewTicket Ticket
	// Note is the idempotency key of Place, the reason of Change, or the reference of a step.
	Note string
	// NewCode is the code that the order gets, if this command pays it and its voucher has codes.
	NewCode Code
	// PaymentReference, unless empty, is the payment that a Refund is meant for.
	PaymentReference string
	// Reason says why an Unredeem is made. AsTill confines it to the actor's own, recent redemption.
	Reason string
	AsTill bool

	// Terms are the whole terms for Create and Change.
	Terms *Terms
	// TermsVersion is the [Tally.TermsVersion] that a Change or a CloseDraw was derived from.
	TermsVersion int64

	// Draw is the body of the event of a CloseDraw or a HoldDraw.
	Draw *Draw
	// UpToVersion, unless zero, refuses a CloseDraw after any later event, which may have changed the tickets.
	UpToVersion int64
}

// Outcome is the verdict on a command. A refusal's text is its error code in the HTTP API.
type Outcome string

// The outcomes.
const (
	// Done means that the command has taken effect, in this run or an earlier one.
	Done Outcome = "done"
	// Unchanged answers a read, and a command whose effect another command has had.
	Unchanged Outcome = "unchanged"

	VoucherNotFound Outcome = "voucher_not_found"
	OrderNotFound   Outcome = "order_not_found"
	RateLimited     Outcome = "rate_limited"
	AlreadyOrdered  Outcome = "already_ordered"
	Paused          Outcome = "paused"
	NotStarted      Outcome = "not_started"
	Ended           Outcome = "ended"
	SoldOut         Outcome = "sold_out"
	WrongStatus     Outcome = "wrong_status"
	VoucherExists   Outcome = "voucher_exists"
	StockBelowSold  Outcome = "stock_below_sold"
	VersionMismatch Outcome = "version_mismatch"

	Forbidden        Outcome = "forbidden"
	HasOrders        Outcome = "has_orders"
	NotValidYet      Outcome = "not_valid_yet"
	OtherPayment     Outcome = "other_payment"
	RedemptionUndone Outcome = "redemption_undone"
	TooManyUndos     Outcome = "too_many_undos"
)

// Refused says whether the outcome is a refusal.
func (o Outcome) Refused() bool { return o != Done && o != Unchanged }

// Answer is what a command gets back.
type Answer struct {
	Outcome Outcome
	// DependsOn is the version that must be in the log before the answer may be given.
	DependsOn int64
	// Order is the order concerned. With AlreadyOrdered only its id is set.
	Order Order
	// Entry is the entry concerned. Position counts from 1. The gate sets it for an entry that waits, unless a
	// draw is still to come.
	Entry    *Entry
	Position int64
	// Voucher is set for Create, Change and View, as the log has it.
	Voucher *Voucher
	// Now is the gate's clock.
	Now Time
	// RetryAfter is set by the gate with RateLimited and NotStarted.
	RetryAfter time.Duration
}
