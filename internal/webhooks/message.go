package webhooks

import (
	"fmt"
	"slices"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// Message is one event on its way to one endpoint.
type Message struct {
	// ID is the webhook-id.
	ID   string
	Type domain.EventType
	At   domain.Time
	// Lane is the same for messages that must arrive in order: those of one order, of one ticket, or of one voucher's
	// terms and draw.
	Lane  string
	Event []byte

	// Place is the message's number in the queue, and IsParked says that it has been taken out of its lane.
	Place    int64
	IsParked bool
}

// messageOf puts the command's id into the webhook-id, so that two deployments with one receiver never share one.
func messageOf(event *domain.Event, stored []byte) Message {
	return Message{
		ID:   fmt.Sprintf("evt_%s_%d_%d", event.VoucherID, event.Version, event.CommandID),
		Lane: laneOf(event),
		Type: event.Type, At: event.At, Event: stored,
	}
}

// laneOf puts a winner's VoucherOrdered, which has a ticket too, into the order's lane. Otherwise the
// order's payment could arrive first.
func laneOf(event *domain.Event) string {
	if event.OrderID == 0 && event.Ticket != "" {
		return fmt.Sprintf("%s/ticket/%s", event.VoucherID, event.Ticket)
	}
	return fmt.Sprintf("%s/%d", event.VoucherID, event.OrderID)
}

func (m *Message) body() []byte {
	body := jsontext.String([]byte(`{"type":`), string(m.Type))
	body = jsontext.String(append(body, `,"timestamp":`...), m.At.String())
	body = append(append(body, `,"data":`...), m.Event...)
	return append(body, '}')
}

// Types selects the events to send.
type Types []domain.EventType

// restatements are sent only on request, since a receiver could mistake one for a new payment, entry or draw.
var restatements = []domain.EventType{domain.OrderRestated, domain.EntryRestated, domain.DrawRestated}

// includes says whether a type is to be sent. An empty list selects all but the restatements.
func (t Types) includes(eventType domain.EventType) bool {
	if len(t) == 0 {
		return !slices.Contains(restatements, eventType)
	}
	return slices.Contains(t, eventType)
}
