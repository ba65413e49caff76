package domain

import (
	"slices"
	"strings"
)

// EventType is the stored name of a kind of event.
type EventType string

// eventType is one row of eventTypes.
type eventType struct {
	name EventType
	// subject ends the event's JetStream subject.
	subject string
	// format is the lowest stored format that has this type.
	format int64
	// action is the command that gives the event, if one does.
	action Action
	about  topic
	// from and to are the statuses between which it moves an order.
	from, to Status
	// entryTo is the status of the entry after the event, if the event has a ticket.
	entryTo EntryStatus
}

// topic is what an event is about.
type topic int

const (
	aboutOrder topic = iota
	aboutTerms
	aboutEntry
	aboutDraw
)

var eventTypes = []eventType{
	{name: VoucherOrdered, subject: "ordered", format: 1, action: Place, to: Unpaid, entryTo: Won},
	{name: OrderPaid, subject: "paid", format: 1, action: Pay, from: Unpaid, to: Paid},
	{name: OrderCancelled, subject: "cancelled", format: 1, action: Cancel, from: Unpaid, to: Cancelled},
	{name: OrderExpired, subject: "expired", format: 1, action: Expire, from: Unpaid, to: Expired},
	{name: OrderRedeemed, subject: "redeemed", format: 1, action: Redeem, from: Paid, to: Redeemed},
	{name: OrderRefunded, subject: "refunded", format: 1, action: Refund, from: Paid, to: Refunded},
	{name: OrderLapsed, subject: "lapsed", format: 2, action: Lapse, from: Paid, to: Lapsed},
	{name: OrderUnredeemed, subject: "unredeemed", format: 2, action: Unredeem, from: Redeemed, to: Paid},
	{name: VoucherCreated, subject: "created", format: 1, action: Create, about: aboutTerms},
	{name: VoucherChanged, subject: "changed", format: 1, action: Change, about: aboutTerms},
	{name: VoucherRepaired, subject: "repaired", format: 2, about: aboutTerms},
	{name: OrderRestated, subject: "restated", format: 2},
	{name: EntryMade, subject: "entered", format: 2, action: Enter, about: aboutEntry, entryTo: Waiting},
	{name: EntryLeft, subject: "left", format: 2, action: Leave, about: aboutEntry, entryTo: Left},
	{name: EntryLost, subject: "lost", format: 2, action: Serve, about: aboutEntry, entryTo: Lost},
	{name: EntryRestated, subject: "entry_restated", format: 2, about: aboutEntry},
	{name: DrawClosed, subject: "closed", format: 2, action: CloseDraw, about: aboutDraw},
	{name: DrawHeld, subject: "drawn", format: 2, action: HoldDraw, about: aboutDraw},
	{name: DrawRestated, subject: "draw_restated", format: 2, about: aboutDraw},
}

// unknownType stands in for a type of a later release, which an import passes on.
var unknownType = eventType{subject: "unknown"}

// EventTypes lists the types that this version knows.
func EventTypes() []EventType {
	names := make([]EventType, len(eventTypes))
	for i := range eventTypes {
		names[i] = eventTypes[i].name
	}
	return names
}

// ParseEventTypes reads types in any case, with commas or spaces between them. The error is an
// ErrInvalid that names the field.
func ParseEventTypes(field, list string) (types []EventType, err error) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		at := slices.IndexFunc(eventTypes, func(row eventType) bool { return strings.EqualFold(string(row.name), name) })
		if at < 0 {
			return nil, Errorf(ErrInvalid, "%s has the unknown type %.40q; the types are %v", field, name, EventTypes())
		}
		types = append(types, eventTypes[at].name)
	}
	return types, nil
}

func (t EventType) row() *eventType {
	for i := range eventTypes {
		if eventTypes[i].name == t {
			return &eventTypes[i]
		}
	}
	return &unknownType
}

func (a Action) eventType() *eventType {
	if a == Void {
		return OrderCancelled.row()
	}
	for i := range eventTypes {
		if eventTypes[i].action == a && a != "" {
			return &eventTypes[i]
		}
	}
	return &unknownType
}

// Subject is the last part of the JetStream subject of such events.
func (t EventType) Subject() string { return t.row().subject }

// Transition returns the status that an order needs for this event and the status that it has
// afterwards. Both are empty for an event about no order, and from is empty for a new order.
func (t EventType) Transition() (from, to Status) {
	row := t.row()
	return row.from, row.to
}

// Statuses lists the statuses that an order can have.
func Statuses() []Status {
	var statuses []Status
	for i := range eventTypes {
		if to := eventTypes[i].to; to != "" && !slices.Contains(statuses, to) {
			statuses = append(statuses, to)
		}
	}
	return statuses
}
