package domain

import (
	"encoding/json"
	"slices"
)

// Unredeem is the command that undoes a redemption.
const Unredeem Action = "unredeem"

// OrderUnredeemed is the event of an undo. The order is paid again.
const OrderUnredeemed EventType = "OrderUnredeemed"

const (
	// tillUndoWithin is how long a till may undo its own redemption.
	tillUndoWithin Time = 15 * 60 * second
	// maxUndos bounds what an order has to remember.
	maxUndos = 50
)

// Undo is a redemption that has been undone. The JSON names are part of the stored event format.
type Undo struct {
	Reference    string `json:"reference,omitempty"`
	RedeemedBy   Actor  `json:"redeemed_by,omitempty"`
	RedeemedAt   Time   `json:"redeemed_at"`
	RedemptionID ID     `json:"redemption_id,omitempty"`
	At           Time   `json:"undone_at"`
	CommandID    ID     `json:"undo_id,omitempty"`
}

// Undos is a list of [Undo], oldest first. It is kept as JSON, so that orders stay comparable.
type Undos string

// UndosOf is the inverse of [Undos.List].
func UndosOf(list []Undo) Undos {
	if len(list) == 0 {
		return ""
	}
	text, _ := json.Marshal(list) // No field of an Undo can fail to encode.
	return Undos(text)
}

// List returns nil for a text that is no list.
func (u Undos) List() (list []Undo) {
	if u == "" || json.Unmarshal([]byte(u), &list) != nil {
		return nil
	}
	return list
}

// MarshalJSON writes the list.
func (u Undos) MarshalJSON() ([]byte, error) { return json.Marshal(u.List()) }

// UnmarshalJSON is the inverse of MarshalJSON.
func (u *Undos) UnmarshalJSON(data []byte) error {
	var list []Undo
	err := json.Unmarshal(data, &list)
	*u = UndosOf(list)
	return err
}

// redeem is called by step, after the checks that all steps share.
func (s *Sale) redeem(order *Order, c *Command, given *circumstances) (Answer, []Event) {
	// Only a retry may succeed again. On a second redemption a till would hand over the goods twice.
	isRetry := c.Note != "" && c.Note == order.Closing.Reference && c.Actor.mayRetryFor(order.RedeemedBy)
	// An undone reference cannot be used again, not even the empty one. An undo could not tell the two redemptions
	// apart.
	wasUndone := slices.ContainsFunc(order.Undos.List(), func(undo Undo) bool { return undo.Reference == c.Note })
	switch {
	case wasUndone:
		return answerAbout(order, RedemptionUndone), nil
	case order.Status == Redeemed && isRetry:
		return answerAbout(order, Unchanged), nil
	case order.Status != Paid:
		return answerAbout(order, WrongStatus), nil
	case s.isPastUse(order, given):
		return Answer{Outcome: WrongStatus}, s.lapse(order)
	case !given.reached(s.UseFrom):
		return answerAbout(order, NotValidYet), nil
	default:
		return Answer{Outcome: Done}, s.stepEvents(OrderRedeemed, order, c)
	}
}

// unredeem undoes the redemption whose reference the command names. A reference that has been undone
// once never names a later redemption, so a retry cannot reverse that.
func (s *Sale) unredeem(order *Order, c *Command, given *circumstances) (Answer, []Event) {
	undos := order.Undos.List()
	earlier := slices.IndexFunc(undos, func(undo Undo) bool { return undo.Reference == c.Note })
	namesCurrent := order.Status == Redeemed && order.Closing.Reference == c.Note
	forbidden := Answer{Outcome: Forbidden, DependsOn: order.Version}
	switch {
	case earlier >= 0 && undos[earlier].CommandID == c.ID:
		return answerAbout(order, Done), nil
	case earlier >= 0 && c.AsTill && undos[earlier].RedeemedBy != c.Actor:
		return forbidden, nil
	case earlier >= 0:
		return answerAbout(order, Unchanged), nil
	case c.AsTill && (order.RedeemedBy != c.Actor || given.reached(order.Closing.At+tillUndoWithin)):
		return forbidden, nil
	case !namesCurrent:
		return answerAbout(order, WrongStatus), nil
	case len(undos) >= maxUndos:
		return answerAbout(order, TooManyUndos), nil
	}
	events := s.stepEvents(OrderUnredeemed, order, c)
	events[0].Reason = c.Reason
	return Answer{Outcome: Done}, events
}

func (o *Order) applyUndo(e *Event) {
	undo := Undo{
		Reference: e.Reference, RedeemedBy: o.RedeemedBy, RedeemedAt: o.Closing.At, RedemptionID: o.Closing.CommandID,
		At: e.At, CommandID: e.CommandID,
	}
	o.Undos = UndosOf(append(o.Undos.List(), undo))
	o.Closing, o.RedeemedBy = Step{}, ""
}
