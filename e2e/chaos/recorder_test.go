package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"voucherd/internal/testkit/rig"
)

// recorder sends operations, and keeps each with its answer.
type recorder struct {
	start time.Time
	// staffTokens are the tills', by name.
	staffTokens map[string]string

	mu      sync.Mutex
	history []*operation
	// changes counts the acknowledged ones, without those of the crowd, the tills and the lists.
	changes int
	halted  bool
}

func (r *recorder) send(client *rig.Client, o operation) operation {
	o.Call = time.Since(r.start)
	reply := r.request(client, &o)
	o.Return = time.Since(r.start)
	readReply(reply, &o)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, &o)
	if o.acknowledgedChange() && o.Voucher != rushed.id && !isListed(o.Voucher) && o.Till == "" {
		r.changes++
	}
	r.halted = r.halted || o.Outcome == "halted"
	return o
}

func (r *recorder) request(client *rig.Client, o *operation) rig.Reply {
	if o.Till != "" {
		return client.Do(tillRequest(o, r.staffTokens[o.Till]))
	}
	var token []string
	if o.Token != "" {
		token = []string{o.Token}
	}
	switch o.Action { //nolint:exhaustive // The default takes every step of an order.
	case order:
		return client.Order(o.Voucher, o.User, token...)
	case readOrder:
		return client.ReadOrder(o.Voucher, o.Order)
	case readVoucher:
		return client.Voucher(o.Voucher)
	case patch:
		return client.Patch(o.Voucher, patchBody(o))
	case enter:
		return client.Enter(o.Voucher, o.User)
	case leave:
		return client.Leave(o.Voucher, o.User)
	case readEntry:
		return client.Entry(o.Voucher, o.User)
	case readDraw:
		return client.Draw(o.Voucher)
	case readTickets:
		return client.Do(rig.Request{Path: "/v1/vouchers/" + o.Voucher + "/draw/tickets?limit=1000"})
	default:
		return client.Step(o.Voucher, o.Order, string(o.Action), token...)
	}
}

func patchBody(o *operation) string {
	body := fmt.Sprintf(`{"stock": %d, "paused": %t, "reason": %q`, o.Stock, o.Paused, o.Token)
	if !o.DrawAt.IsZero() {
		body += drawAtField(o.DrawAt)
	}
	return body + "}"
}

func drawAtField(at time.Time) string {
	return fmt.Sprintf(`, "draw_at": %q`, at.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano))
}

func tillRequest(o *operation, staffToken string) rig.Request {
	request := rig.Request{Method: http.MethodPost, Path: "/v1/redemptions", Key: staffToken}
	switch {
	case o.Action == undo:
		request.Path = "/v1/vouchers/" + o.Voucher + "/orders/" + o.Order + "/unredeem"
		request.Body = fmt.Sprintf(`{"reference": %q}`, o.Token)
	case o.CodeAlone:
		request.Body = fmt.Sprintf(`{"reference": %q, "code": %q}`, o.Token, o.Code)
	default:
		request.Body = fmt.Sprintf(`{"reference": %q, "code": %q, "voucher_id": %q}`, o.Token, o.Code, o.Voucher)
	}
	return request
}

func readReply(reply rig.Reply, o *operation) {
	switch {
	case reply.Err != nil:
		o.Outcome = noAnswer
	case reply.Status >= 300:
		o.Outcome, o.Order, o.Status = reply.Outcome(), cmp.Or(o.Order, reply.Get("order_id")), reply.Get("order_status")
	case o.Action == readVoucher || o.Action == patch:
		o.Outcome = ok
		if json.Unmarshal(reply.Body, &o.Seen) != nil {
			o.Outcome = "malformed"
		}
	case o.isAboutEntry() || o.Action == readDraw || o.Action == readTickets:
		o.Outcome = ok
		if readListReply(reply, o) != nil {
			o.Outcome = "malformed"
		}
	case o.Order != "" && o.Order != reply.Get("id"):
		o.Outcome = "another order"
	default:
		o.Outcome, o.Order, o.Status = ok, reply.Get("id"), reply.Get("status")
		o.Code, o.ClosingReference = cmp.Or(o.Code, reply.Get("code")), reply.Get("closing_reference")
	}
}

func readListReply(reply rig.Reply, o *operation) error {
	if o.Action == readDraw {
		return json.Unmarshal(reply.Body, &o.Draw)
	}
	var body struct {
		entry
		Position int
		Items    []entry
	}
	err := json.Unmarshal(reply.Body, &body)
	o.Ticket, o.EntryStatus, o.Order, o.Position = body.Ticket, body.Status, body.Order, body.Position
	o.IsNew = reply.Status == http.StatusCreated
	if o.Action == readTickets {
		var tickets []string
		for _, n := range body.Items {
			tickets = append(tickets, n.Ticket)
		}
		o.Draw.Entries, o.Draw.Digest = len(tickets), digestOf(tickets)
	}
	return err
}

func (r *recorder) operations() []*operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.history)
}

func (r *recorder) progress() (changes int, halted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changes, r.halted
}
