package api

import (
	"net/http"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// appendOrder appends an order without its closing brace. It avoids reflection, since it runs for
// every order sold.
func (c *call) appendOrder(out []byte, o *domain.Order) []byte {
	out = jsontext.QuotedInt(append(out, `{"id":`...), int64(o.ID))
	out = jsontext.OptionalField(out, "voucher_id", o.VoucherID)
	out = jsontext.OptionalField(out, "user_id", o.UserID)
	out = jsontext.OptionalField(out, "status", string(o.Status))
	out = jsontext.String(append(out, `,"shop_id":`...), o.ShopID)
	out = strconv.AppendInt(append(out, `,"amount":`...), o.Amount, 10)
	out = jsontext.String(append(out, `,"currency":`...), o.Currency)
	out = o.CreatedAt.AppendJSON(append(out, `,"created_at":`...))
	out = o.UpdatedAt().AppendJSON(append(out, `,"updated_at":`...))
	out = o.PayBy.AppendJSON(append(out, `,"pay_by":`...))
	out = jsontext.OptionalField(out, "paid_at", o.Payment.At.String())
	out = jsontext.OptionalField(out, "payment_reference", o.Payment.Reference)
	out = jsontext.OptionalField(out, "use_by", o.UseBy.String())
	if o.Code != "" && maySeeCodes.admits(c.caller) {
		out = jsontext.OptionalField(out, "code", string(o.Code))
	}
	if o.Status != domain.Lapsed {
		out = jsontext.OptionalField(out, "lapsed_at", o.LapsedAt.String())
	}
	if o.Closing.At != 0 {
		out = jsontext.OptionalField(out, string(o.Status)+"_at", o.Closing.At.String())
		out = jsontext.OptionalField(out, "closing_reference", o.Closing.Reference)
	}
	return jsontext.OptionalField(out, "redeemed_by", string(o.RedeemedBy))
}

func (c *call) encodeOrder(o *domain.Order) []byte {
	return append(c.appendOrder(make([]byte, 0, 352), o), '}')
}

func (c *call) sendOrder(status int, order *domain.Order) { c.send(status, c.encodeOrder(order)) }

func (s *server) placeOrder(c *call) error {
	voucherID, err := c.voucherID()
	if err != nil {
		return err
	}
	command := c.caller.command(domain.Place)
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
	c.sendOrder(http.StatusCreated, &answer.Order)
	return nil
}

func (c *call) orderingUser() (string, error) {
	named := c.r.Header["X-User-Id"]
	switch {
	case len(named) > 1:
		return "", invalid("X-User-ID is given twice")
	case c.caller.role == buyer && len(named) == 1 && named[0] != c.caller.userID:
		return "", &problem{code: codeForbidden, detail: "a buyer cannot act for another: X-User-ID needs the service key"}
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
