package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// codeFinder finds an order by its code alone.
type codeFinder interface {
	// FindCode returns the order with its own and its voucher's id, or nil if it is sure that no order
	// has the code. shopID, unless empty, leaves out the other shops.
	FindCode(ctx context.Context, code domain.Code, shopID string) (*domain.Order, error)
}

// shownCode is the body of a request to check or redeem a code. The voucher's id may be empty.
type shownCode struct {
	code                 domain.Code
	voucherID, reference string
}

func (c *call) readShownCode(fields ...string) (shown shownCode, err error) {
	if err := c.checkQuery(inBody(fields...), wholeOrder); err != nil {
		return shown, err
	}
	body, err := c.readObject(fields...)
	if err != nil {
		return shown, err
	}
	shown.code = valueOr(field(body, "code", typedCode), "")
	shown.voucherID = valueOr(field(body, "voucher_id", trimmedID), "")
	shown.reference = valueOr(field(body, "reference", reference), "")
	switch {
	case body.err != nil:
		return shown, body.err
	case shown.code == "":
		return shown, invalid("code is required")
	case shown.voucherID != "":
		return shown, domain.CheckVoucherID("voucher_id", shown.voucherID)
	}
	return shown, nil
}

func typedCode(name string, raw json.RawMessage) (domain.Code, error) {
	typed, err := text(name, raw)
	if err != nil {
		return "", err
	}
	return domain.ParseCode(typed)
}

var errCodeNotFound = &problem{code: codeCodeNotFound, detail: "no order has this code"}

// executeOnCode runs a command on the order that has the code. The read model only finds the order,
// and the live state decides.
func (s *server) executeOnCode(c *call, action domain.Action, shown shownCode) (*domain.Answer, error) {
	command := c.caller.command(action)
	command.ShownCode, command.Note = shown.code, shown.reference
	if shown.voucherID == "" {
		found, err := s.findCode(c, shown.code)
		if err != nil {
			return nil, err
		}
		shown.voucherID, command.OrderID = found.VoucherID, found.ID
	}
	answer, err := s.Sales.Execute(shown.voucherID, command)
	isMissing := answer.Outcome == domain.OrderNotFound || answer.Outcome == domain.VoucherNotFound
	switch {
	case isMissing && command.OrderID != 0:
		return nil, &problem{code: codeUnavailable, detail: "the stores disagree about the order with this code; ask again"}
	case isMissing:
		return nil, errCodeNotFound
	}
	return &answer, refusal(shown.voucherID, &answer, err)
}

func (s *server) findCode(c *call, code domain.Code) (*domain.Order, error) {
	if s.Codes == nil {
		return nil, invalid("voucher_id is required")
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), readTimeout)
	defer cancel()
	order, err := s.Codes.FindCode(ctx, code, c.caller.shopID)
	switch {
	case err != nil:
		detail := "the code cannot be looked up, since " + readModel + " is down or behind; ask again, or send voucher_id too"
		return nil, &problem{code: codeUnavailable, detail: detail, cause: err}
	case order == nil:
		return nil, errCodeNotFound
	}
	return order, nil
}

func (s *server) redeemCode(c *call) error {
	shown, err := c.readShownCode("code", "reference", "voucher_id")
	if err != nil {
		return err
	}
	if strings.TrimSpace(shown.reference) == "" {
		return invalid("reference is required, such as the receipt's number: it tells a retry from a second use of the code")
	}
	answer, err := s.executeOnCode(c, domain.Redeem, shown)
	if err == nil {
		c.sendOrder(http.StatusOK, &answer.Order)
	}
	return err
}

func (s *server) checkCode(c *call) error {
	shown, err := c.readShownCode("code", "voucher_id")
	if err != nil {
		return err
	}
	answer, err := s.executeOnCode(c, domain.ReadOrder, shown)
	if err != nil {
		return err
	}
	order := &answer.Order
	view, err := s.view(order.VoucherID)
	if err != nil {
		return err
	}
	reply, err := c.appendVoucher(c.appendOrder(nil, order), view.Voucher, view.Now)
	if err != nil {
		return err
	}
	reason := view.Voucher.WhyNotRedeemable(order, view.Now)
	reply = strconv.AppendBool(append(reply, `,"redeemable":`...), reason == "")
	reply = jsontext.OptionalField(reply, "reason", reason)
	c.send(http.StatusOK, append(reply, '}'))
	return nil
}
