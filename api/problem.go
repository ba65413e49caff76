package api

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"voucherd/domain"
	"voucherd/internal/jsontext"
)

// The error codes that the API gives without asking a rule.
const (
	codeInvalid          = "invalid_request"
	codeUnauthenticated  = "unauthenticated"
	codeForbidden        = string(domain.Forbidden)
	codeCodeNotFound     = "code_not_found"
	codeDrawNotFound     = "draw_not_found"
	codeNotFound         = "not_found"
	codeMethodNotAllowed = "method_not_allowed"
	codeCursorExpired    = "cursor_expired"
	codeTooLarge         = "too_large"
	codeInternal         = "internal"
	codeUnavailable      = "unavailable"
	codeHalted           = "halted"
)

// statusOf is the table of every error that the API gives.
var statusOf = map[string]int{
	codeInvalid:                     http.StatusBadRequest,
	codeUnauthenticated:             http.StatusUnauthorized,
	codeForbidden:                   http.StatusForbidden,
	codeNotFound:                    http.StatusNotFound,
	string(domain.VoucherNotFound):  http.StatusNotFound,
	string(domain.OrderNotFound):    http.StatusNotFound,
	codeCodeNotFound:                http.StatusNotFound,
	codeMethodNotAllowed:            http.StatusMethodNotAllowed,
	string(domain.AlreadyOrdered):   http.StatusConflict,
	string(domain.Paused):           http.StatusConflict,
	string(domain.NotStarted):       http.StatusConflict,
	string(domain.Ended):            http.StatusConflict,
	string(domain.SoldOut):          http.StatusConflict,
	string(domain.WrongStatus):      http.StatusConflict,
	string(domain.VoucherExists):    http.StatusConflict,
	string(domain.StockBelowSold):   http.StatusConflict,
	string(domain.HasOrders):        http.StatusConflict,
	string(domain.NotValidYet):      http.StatusConflict,
	string(domain.OtherPayment):     http.StatusConflict,
	string(domain.RedemptionUndone): http.StatusConflict,
	string(domain.TooManyUndos):     http.StatusConflict,
	string(domain.NotEligible):      http.StatusForbidden,
	string(domain.EntryNotFound):    http.StatusNotFound,
	codeDrawNotFound:                http.StatusNotFound,
	string(domain.NoWaitlist):       http.StatusConflict,
	string(domain.OfferPassed):      http.StatusConflict,
	string(domain.DrawOnly):         http.StatusConflict,
	string(domain.DrawHasCome):      http.StatusConflict,
	string(domain.HasEntries):       http.StatusConflict,
	string(domain.VersionMismatch):  http.StatusPreconditionFailed,
	codeCursorExpired:               http.StatusGone,
	codeTooLarge:                    http.StatusRequestEntityTooLarge,
	string(domain.RateLimited):      http.StatusTooManyRequests,
	codeInternal:                    http.StatusInternalServerError,
	codeUnavailable:                 http.StatusServiceUnavailable,
	codeHalted:                      http.StatusServiceUnavailable,
}

// problem is an RFC 9457 error reply.
type problem struct {
	code, detail string
	orderID      domain.ID
	orderStatus  domain.Status
	retryAfter   time.Duration
	// cause is logged and not sent.
	cause error
}

func (p *problem) Error() string { return p.detail }

func invalid(format string, args ...any) error {
	return domain.Errorf(domain.ErrInvalid, format, args...)
}

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, domain.ErrInvalid):
		return &problem{code: codeInvalid, detail: err.Error()}
	case errors.Is(err, domain.ErrHalted):
		return &problem{code: codeHalted, detail: err.Error(), retryAfter: 30 * time.Second}
	case errors.Is(err, domain.ErrUnavailable):
		return &problem{code: codeUnavailable, detail: err.Error() + "; a command may still take effect, so retry it with the same Idempotency-Key or reference"}
	default:
		return &problem{code: codeInternal, detail: "an internal error has been logged under this request_id", cause: err}
	}
}

// refusal turns a refused command into its HTTP error. It returns err if that is set, and nil for
// a command that was accepted.
func refusal(voucherID string, answer *domain.Answer, err error) error {
	if err != nil || !answer.Outcome.Refused() {
		return err
	}
	p := &problem{code: string(answer.Outcome)}
	switch answer.Outcome {
	case domain.VoucherNotFound:
		p.detail = "there is no voucher " + voucherID
	case domain.OrderNotFound:
		p.detail = "voucher " + voucherID + " has no such order"
	case domain.RateLimited:
		p.detail, p.retryAfter = "this buyer has sent too many orders or entries for this voucher", answer.RetryAfter
	case domain.AlreadyOrdered:
		p.detail, p.orderID = "this buyer has reached the voucher's per_user_limit", answer.Order.ID
	case domain.Paused:
		p.detail = "the sale is paused"
	case domain.NotStarted:
		p.detail, p.retryAfter = "the sale has not started: see the voucher's begins_at", answer.RetryAfter
	case domain.Ended:
		p.detail = "the sale has ended: see the voucher's ends_at and use_by"
	case domain.SoldOut:
		p.detail = "the voucher is sold out"
	case domain.NotEligible:
		p.detail = "this buyer's token does not name the voucher's group"
	case domain.NoWaitlist:
		p.detail = "voucher " + voucherID + " has neither a waiting list nor a draw"
	case domain.EntryNotFound:
		p.detail = "this buyer has not entered for voucher " + voucherID
	case domain.OfferPassed:
		p.detail = "this buyer has won an order, and has cancelled it or let it expire, so they cannot enter again"
	case domain.DrawOnly:
		p.detail = "the voucher is given out by a draw: enter with POST /v1/vouchers/" + voucherID + "/entry"
	case domain.DrawHasCome:
		p.detail = "draw_at cannot be changed once it has come, nor to a time that has"
	case domain.HasEntries:
		p.detail = "draw_at cannot be added once the voucher has had an entry, and neither it nor waitlist can be taken away while anyone waits, or did when the sale ended"
	case domain.WrongStatus:
		p.aboutOrder(&answer.Order, "the order is "+string(answer.Order.Status)+", which does not allow this step")
		if answer.Entry != nil {
			p.detail, p.orderID = "the entry has won, so it cannot leave the list; cancel its order instead", answer.Entry.OrderID
		}
	case domain.NotValidYet:
		p.aboutOrder(&answer.Order, "the order cannot be redeemed yet: see the voucher's use_from")
	case domain.OtherPayment:
		p.aboutOrder(&answer.Order, "the order was paid under another payment_reference, so it has not been refunded for this one")
	case domain.RedemptionUndone:
		p.aboutOrder(&answer.Order, "the redemption with this reference has been undone; a new one needs a new reference")
	case domain.TooManyUndos:
		p.aboutOrder(&answer.Order, "this order's redemptions have been undone too often")
	case domain.Forbidden:
		p.detail = "voucher " + voucherID + " is another shop's"
	case domain.HasOrders:
		p.detail = "pay_value, actual_value, currency and pay_within cannot be changed, nor draw_at added, once the voucher has had an order, " +
			"and a voided sale cannot be resumed until its unpaid orders are cancelled"
	case domain.VoucherExists:
		p.detail = "a voucher with the id " + voucherID + " was created with other terms; another voucher needs another id or Idempotency-Key"
	case domain.StockBelowSold:
		p.detail = fmt.Sprintf("stock is the new total and must not be below the %d units sold", answer.Voucher.Sold())
	case domain.VersionMismatch:
		p.detail = "If-Match does not name the current terms, whose ETag is " + etagOf(answer.Voucher)
	case domain.Done, domain.Unchanged:
		return nil
	default:
		return fmt.Errorf("the gate gave the unknown outcome %q", answer.Outcome)
	}
	return p
}

func voucherNotFound(id string) error {
	return refusal(id, &domain.Answer{Outcome: domain.VoucherNotFound}, nil)
}

func (p *problem) aboutOrder(order *domain.Order, detail string) {
	p.detail, p.orderID, p.orderStatus = detail, order.ID, order.Status
}

var problemType = []string{"application/problem+json"}

// write avoids reflection, since most requests in a flash sale are refused.
func (p *problem) write(c *call) {
	status, header := statusOf[p.code], c.w.Header()
	header["Content-Type"] = problemType
	c.forbidCaching(header)
	switch {
	case status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable, p.retryAfter > 0:
		header.Set("Retry-After", strconv.Itoa(max(1, int((p.retryAfter+time.Second-1)/time.Second))))
	}
	out := jsontext.String(append(make([]byte, 0, 256), `{"type":"about:blank","title":`...), http.StatusText(status))
	out = strconv.AppendInt(append(out, `,"status":`...), int64(status), 10)
	out = jsontext.OptionalField(jsontext.OptionalField(out, "code", p.code), "detail", p.detail)
	if p.orderID != 0 {
		out = jsontext.QuotedInt(append(out, `,"order_id":`...), int64(p.orderID))
	}
	out = jsontext.OptionalField(jsontext.OptionalField(out, "order_status", string(p.orderStatus)), "request_id", c.id)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(append(out, "}\n"...)) // A client that has gone needs no answer.
}
