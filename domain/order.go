package domain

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
	from, to := e.Transition()
	switch {
	case e.Restatement != nil:
		*o = restatedOrder(e)
	case from == "" && to != "":
		*o = Order{ID: e.OrderID, VoucherID: e.VoucherID, UserID: e.UserID, CreatedAt: e.At, PayBy: e.PayBy}
	case to == Paid:
		o.Payment = step
	default:
		o.Closing = step
	}
	o.Status, o.Version = to, e.Version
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
