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
	// Closing is the step that led to the current status. It is zero while the order is unpaid or paid.
	Closing Step

	Code Code
	// RedeemedBy is set while the order is redeemed.
	RedeemedBy Actor
	Undos      Undos
	// LapsedAt stays when a lapsed order is refunded.
	LapsedAt Time

	// These follow from the voucher's terms, and [Terms.Complete] fills them in. Only a lapse fixes
	// UseBy in the order itself.
	Price
	UseBy Time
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
	case e.Type == OrderUnredeemed:
		o.applyUndo(e)
	case to == Paid:
		o.Payment, o.Code = step, e.Code
	case to == Redeemed:
		o.Closing, o.RedeemedBy = step, e.Actor
	case to == Lapsed:
		o.Closing, o.LapsedAt, o.UseBy = step, e.At, e.UseBy
	default:
		o.Closing = step
	}
	o.Status, o.Version = to, e.Version
}

// Complete gives an order what follows from its voucher's terms.
func (t *Terms) Complete(o *Order) { o.Price, o.UseBy = t.Price(), t.UseByOf(o) }

// ClosedAt returns when the order was cancelled, expired, redeemed, refunded or lapsed, as the
// status asks, or zero if it has not been. A redemption that was undone does not count.
func (o *Order) ClosedAt(status Status) Time {
	switch status { //nolint:exhaustive // The default serves the others.
	case Lapsed:
		return o.LapsedAt
	case o.Status:
		return o.Closing.At
	default:
		return 0
	}
}

// Milestone is a status that an order has reached, and when.
type Milestone struct {
	Status Status
	At     Time
}

// Timeline has a milestone for each event that the order has had, oldest first.
func (o *Order) Timeline() []Milestone {
	timeline := append(make([]Milestone, 0, 3), Milestone{Unpaid, o.CreatedAt})
	if o.Payment.At != 0 {
		timeline = append(timeline, Milestone{Paid, o.Payment.At})
	}
	for _, undo := range o.Undos.List() {
		timeline = append(timeline, Milestone{Redeemed, undo.RedeemedAt}, Milestone{Paid, undo.At})
	}
	if o.LapsedAt != 0 && o.Status != Lapsed {
		timeline = append(timeline, Milestone{Lapsed, o.LapsedAt})
	}
	if o.Closing.At != 0 {
		timeline = append(timeline, Milestone{o.Status, o.Closing.At})
	}
	return timeline
}

// UpdatedAt is the time of the order's latest step.
func (o *Order) UpdatedAt() Time {
	latest := max(o.CreatedAt, o.Payment.At, o.LapsedAt, o.Closing.At)
	for _, undo := range o.Undos.List() {
		latest = max(latest, undo.RedeemedAt, undo.At)
	}
	return latest
}

// WithoutCommands returns the order as a read model has it: without the ids of its steps' commands.
func (o Order) WithoutCommands() Order {
	o.Payment.CommandID, o.Closing.CommandID = 0, 0
	undos := o.Undos.List()
	for i := range undos {
		undos[i].RedemptionID, undos[i].CommandID = 0, 0
	}
	o.Undos = UndosOf(undos)
	return o
}

// OrderQuery selects orders, newest first. Empty fields select everything.
type OrderQuery struct {
	VoucherID string
	UserID    string
	// Status may be several, separated by commas.
	Status           Status
	ShopID           string
	PaymentReference string
	// UpdatedSince selects the orders whose latest step is not before it.
	UpdatedSince Time
	// Before continues a listing below this id.
	Before ID
	Limit  int
}
