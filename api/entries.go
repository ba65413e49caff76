package api

import (
	"net/http"
	"strconv"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

func (s *server) enter(c *call) error {
	voucherID, answer, err := s.actOnEntry(c, domain.Enter)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if answer.Outcome == domain.Done {
		status = http.StatusCreated
		c.w.Header()["Location"] = []string{"/v1/vouchers/" + voucherID + "/entry"}
	}
	c.send(status, encodeEntry(voucherID, answer))
	return nil
}

// entry is the handler that reads the caller's entry, or takes it out of the list.
func (s *server) entry(action domain.Action) func(*call) error {
	return func(c *call) error {
		voucherID, answer, err := s.actOnEntry(c, action)
		if err == nil {
			c.send(http.StatusOK, encodeEntry(voucherID, answer))
		}
		return err
	}
}

func (s *server) actOnEntry(c *call, action domain.Action) (voucherID string, _ *domain.Answer, err error) {
	if voucherID, err = c.voucherID(); err != nil {
		return "", nil, err
	}
	command := c.caller.command(action)
	if command.UserID, err = c.orderingUser(); err != nil {
		return "", nil, err
	}
	if err := c.checkQuery(oneTicket, orderingFor(command.UserID)); err != nil {
		return "", nil, err
	}
	if action != domain.ReadEntry {
		if _, err := c.readObject(); err != nil {
			return "", nil, err
		}
	}
	answer, err := s.Sales.Execute(voucherID, command)
	return voucherID, &answer, refusal(voucherID, &answer, err)
}

// encodeEntry avoids reflection, since a whole crowd enters and then asks again and again.
func encodeEntry(voucherID string, answer *domain.Answer) []byte {
	entry := answer.Entry
	out := jsontext.String(append(make([]byte, 0, 192), `{"ticket":`...), string(entry.Ticket))
	out = jsontext.OptionalField(out, "voucher_id", voucherID)
	out = jsontext.OptionalField(out, "user_id", entry.UserID)
	out = jsontext.OptionalField(out, "status", string(entry.Status))
	out = append(out, `,"position":`...)
	if answer.Position == 0 {
		out = append(out, "null"...)
	} else {
		out = strconv.AppendInt(out, answer.Position, 10)
	}
	if entry.OrderID != 0 {
		out = jsontext.QuotedInt(append(out, `,"order_id":`...), int64(entry.OrderID))
	}
	return append(out, '}')
}
