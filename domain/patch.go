package domain

import "cmp"

// Patch changes the terms of a running sale. A nil field stays as it is, and a zero time opens
// that end of the window.
type Patch struct {
	Title, Subtitle, Rules *string
	Stock                  *Count
	BeginsAt, EndsAt       *Time
	Paused                 *bool
	Metadata               *Metadata
	Visibility             *Visibility
	// UseBy can only be moved later.
	UseBy *Time
	// These can be changed until the first order.
	PayValue, ActualValue *int64
	Currency              *string
	PayWithin             *Duration

	Group    *string
	Waitlist *bool
	DrawAt   *Time
	// Beacon is used only if the patch adds a draw. A draw that is moved keeps its beacon.
	Beacon Beacon

	// Void pauses the sale, and has its unpaid orders cancelled in the name of Actor.
	Void bool
	// Actor and ShopID mean the same as in [Command].
	Actor  Actor
	ShopID string
	// Reason goes into the event.
	Reason string
	// IfTermsVersion, unless nil, lists the values of [Tally.TermsVersion] that the patch is for.
	IfTermsVersion []int64
}

// Apply returns the changed terms, or an ErrInvalid.
func (p *Patch) Apply(terms Terms) (Terms, error) {
	useByBefore, hadDraw := terms.UseBy, terms.DrawAt != 0
	p.assignTo(&terms)
	p.assignListTo(&terms)
	if p.Void {
		terms.Paused, terms.VoidedBy = true, cmp.Or(terms.VoidedBy, p.Actor, ByOperator)
	}
	if !terms.Paused {
		terms.VoidedBy = ""
	}
	if err := cmp.Or(checkUseByMove(useByBefore, terms.UseBy), terms.Check()); err != nil {
		return terms, err
	}
	if !hadDraw {
		if err := terms.CheckNewDraw(); err != nil {
			return terms, err
		}
	}
	changed := Event{Type: VoucherChanged, Terms: &terms}
	if terms.UnknownJSON != "" && changed.Format() > 1 {
		return terms, Errorf(ErrInvalid, "this change cannot be stored beside the voucher's unknown terms: upgrade voucherd")
	}
	return terms, CheckReason(p.Reason)
}

func (p *Patch) assignTo(terms *Terms) {
	assign(&terms.Title, p.Title)
	assign(&terms.Subtitle, p.Subtitle)
	assign(&terms.Rules, p.Rules)
	assign(&terms.Stock, p.Stock)
	assign(&terms.BeginsAt, p.BeginsAt)
	assign(&terms.EndsAt, p.EndsAt)
	assign(&terms.Paused, p.Paused)
	assign(&terms.Metadata, p.Metadata)
	assign(&terms.Visibility, p.Visibility)
	assign(&terms.UseBy, p.UseBy)
	assign(&terms.PayValue, p.PayValue)
	assign(&terms.ActualValue, p.ActualValue)
	assign(&terms.Currency, p.Currency)
	assign(&terms.PayWithin, p.PayWithin)
	assign(&terms.Group, p.Group)
}

func (p *Patch) assignListTo(terms *Terms) {
	hadDraw := terms.DrawAt != 0
	assign(&terms.DrawAt, p.DrawAt)
	switch {
	case terms.DrawAt == 0:
		terms.Beacon = Beacon{}
	case !hadDraw:
		terms.Waitlist, terms.Beacon = true, p.Beacon
	}
	assign(&terms.Waitlist, p.Waitlist)
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
