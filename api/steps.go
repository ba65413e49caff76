package api

import (
	"cmp"
	"net/http"

	"voucherd/domain"
)

// executeOnOrder runs a command on the order in the path.
func (s *server) executeOnOrder(c *call, command domain.Command) (*domain.Order, error) {
	voucherID, err := c.voucherID()
	if err != nil {
		return nil, err
	}
	if command.OrderID, err = c.orderID(); err != nil {
		return nil, err
	}
	answer, err := s.Sales.Execute(voucherID, command)
	if err == nil && command.Action == domain.Unredeem {
		err = undoRefusal(&answer)
	}
	return &answer.Order, refusal(voucherID, &answer, err)
}

// undoRefusal explains the refusals that mean something else for an undo. It is nil for all others.
func undoRefusal(answer *domain.Answer) error {
	p := &problem{code: string(answer.Outcome)}
	switch {
	case answer.Outcome == domain.Forbidden:
		p.detail = "a till may undo only its own redemption, for 15 minutes; ask support or the merchant"
	case answer.Outcome == domain.WrongStatus && answer.Order.Status == domain.Redeemed:
		p.aboutOrder(&answer.Order, "reference must be that of the order's redemption, its closing_reference, and not one that has been undone before")
	default:
		return nil
	}
	return p
}

func (s *server) answerWithOrder(c *call, command domain.Command) error {
	order, err := s.executeOnOrder(c, command)
	if err == nil {
		c.sendOrder(http.StatusOK, order)
	}
	return err
}

func (s *server) getLiveOrder(c *call) error {
	return s.answerWithOrder(c, c.caller.command(domain.ReadOrder))
}

// step returns the handler of a step whose body may have a reference and the given fields.
func (s *server) step(action domain.Action, fields ...string) func(*call) error {
	fields = append([]string{"reference"}, fields...)
	return func(c *call) error {
		body, err := c.readObject(fields...)
		if err != nil {
			return err
		}
		command := c.caller.command(action)
		command.Note = valueOr(field(body, "reference", reference), "")
		command.PaymentReference = valueOr(field(body, "payment_reference", reference), "")
		command.Reason = valueOr(field(body, "reason", text), "")
		if err := cmp.Or(body.err, domain.CheckReason(command.Reason), c.checkStepQuery(action, command.Note)); err != nil {
			return err
		}
		return s.answerWithOrder(c, command)
	}
}
