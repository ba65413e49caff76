package domain

// Status is where an order stands.
type Status string

// The statuses of an order.
const (
	Unpaid    Status = "unpaid"
	Paid      Status = "paid"
	Redeemed  Status = "redeemed"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
	Refunded  Status = "refunded"
)

// holdsUnit says whether an order in this status takes a unit of the stock and one of its
// buyer's slots.
func (s Status) holdsUnit() bool { return s == Unpaid || s == Paid || s == Redeemed }

// Order is one buyer's claim on one unit.
type Order struct {
	ID        ID
	VoucherID string
	UserID    string
	Status    Status
	// Version is that of the order's latest event.
	Version   int64
	CreatedAt Time
	PayBy     Time
	Payment   Step
	// Closing is the last step: cancellation, expiry, redemption or refund, as Status tells.
	Closing Step
}

// Step records a change of status. It is zero until the change has happened.
type Step struct {
	At        Time
	CommandID ID
	Reference string
}

// Apply moves the order by one of its own events. It does not check that the step is allowed.
func (o *Order) Apply(e *Event) {
	step := Step{At: e.At, CommandID: e.CommandID, Reference: e.Reference}
	switch e.Type {
	case VoucherOrdered:
		*o = Order{ID: e.OrderID, VoucherID: e.VoucherID, UserID: e.UserID, CreatedAt: e.At, PayBy: e.PayBy}
	case OrderPaid:
		o.Payment = step
	default:
		o.Closing = step
	}
	_, o.Status = e.Type.Transition()
	o.Version = e.Version
}

// ClosedAt returns when the order reached the given final status, or zero if it has not.
func (o *Order) ClosedAt(status Status) Time {
	if o.Status != status {
		return 0
	}
	return o.Closing.At
}

// OrderQuery selects orders, newest first. Empty fields select everything.
type OrderQuery struct {
	VoucherID string
	UserID    string
	Status    Status
	// Before continues a listing below this id.
	Before ID
	Limit  int
}
