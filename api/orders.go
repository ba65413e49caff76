package api

import (
	"cmp"
	"net/http"
	"strings"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// encodeOrder avoids reflection, since it runs for every order sold.
func encodeOrder(o *domain.Order) []byte {
	out := jsontext.QuotedInt(append(make([]byte, 0, 256), `{"id":`...), int64(o.ID))
	out = jsontext.OptionalField(out, "voucher_id", o.VoucherID)
	out = jsontext.OptionalField(out, "user_id", o.UserID)
	out = jsontext.OptionalField(out, "status", string(o.Status))
	out = o.CreatedAt.AppendJSON(append(out, `,"created_at":`...))
	out = o.PayBy.AppendJSON(append(out, `,"pay_by":`...))
	out = jsontext.OptionalField(out, "paid_at", o.Payment.At.String())
	out = jsontext.OptionalField(out, "payment_reference", o.Payment.Reference)
	if o.Closing.At != 0 {
		out = jsontext.OptionalField(out, string(o.Status)+"_at", o.Closing.At.String())
		out = jsontext.OptionalField(out, "closing_reference", o.Closing.Reference)
	}
	return append(out, '}')
}

func (s *server) placeOrder(c *call) error {
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	command := domain.Command{Action: domain.Place}
	if command.UserID, err = c.orderingUser(); err != nil {
		return err
	}
	if command.Note, err = c.idempotencyKey(); err != nil {
		return err
	}
	if err := c.checkQuery(oneUnit, orderingFor(command.UserID), keyedBy(command.Note)); err != nil {
		return err
	}
	if _, err := c.readObject(); err != nil {
		return err
	}
	answer, err := s.Sales.Execute(voucherID, command)
	if err := refusal(voucherID, &answer, err); err != nil {
		return err
	}
	c.w.Header()["Location"] = []string{"/v1/vouchers/" + voucherID + "/orders/" + answer.Order.ID.String()}
	c.send(http.StatusCreated, encodeOrder(&answer.Order))
	return nil
}

func (c *call) orderingUser() (string, error) {
	named := c.r.Header["X-User-Id"]
	switch {
	case len(named) > 1:
		return "", invalid("X-User-ID is given twice")
	case c.caller.role == buyer && len(named) == 1 && named[0] != c.caller.userID:
		return "", &problem{code: codeForbidden, detail: "a buyer cannot order for another: X-User-ID needs the service key"}
	case c.caller.role == buyer:
		return c.caller.userID, nil
	case len(named) == 0:
		return "", invalid("the header X-User-ID is required with a key: it names the buyer")
	}
	return named[0], domain.CheckUserID("X-User-ID", named[0])
}

// idempotencyKey takes the key with the quotes that its standard asks for, or without.
func (c *call) idempotencyKey() (string, error) {
	given := c.r.Header["Idempotency-Key"]
	if len(given) == 0 {
		return "", nil
	}
	if len(given) > 1 {
		return "", invalid("Idempotency-Key is given twice")
	}
	key := given[0]
	if len(key) >= 2 && strings.HasPrefix(key, `"`) && strings.HasSuffix(key, `"`) {
		key = key[1 : len(key)-1]
		if key == "" {
			return "", invalid("Idempotency-Key must not be empty; leave the header out to do without")
		}
	}
	return key, domain.CheckToken("Idempotency-Key", key)
}

// executeOnOrder runs a command on the order in the path.
func (s *server) executeOnOrder(c *call, action domain.Action, reference string) (*domain.Order, error) {
	voucherID, err := c.voucherID()
	if err != nil {
		return nil, err
	}
	orderID, err := c.orderID()
	if err != nil {
		return nil, err
	}
	answer, err := s.Sales.Execute(voucherID, domain.Command{Action: action, OrderID: orderID, UserID: c.caller.userID, Note: reference})
	return &answer.Order, refusal(voucherID, &answer, err)
}

func (c *call) sendOrder(order *domain.Order, err error) error {
	if err == nil {
		c.send(http.StatusOK, encodeOrder(order))
	}
	return err
}

func (s *server) getLiveOrder(c *call) error {
	return c.sendOrder(s.executeOnOrder(c, domain.ReadOrder, ""))
}

func (s *server) step(action domain.Action) func(*call) error {
	return func(c *call) error {
		reference, err := c.readReference()
		if err != nil {
			return err
		}
		if err := c.checkStepQuery(action, reference); err != nil {
			return err
		}
		return c.sendOrder(s.executeOnOrder(c, action, reference))
	}
}

func (c *call) readReference() (string, error) {
	body, err := c.readObject("reference")
	if err != nil {
		return "", err
	}
	reference := valueOr(field(body, "reference", textOrDigits), "")
	return reference, cmp.Or(body.err, domain.CheckToken("reference", reference))
}
