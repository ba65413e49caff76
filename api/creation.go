package api

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"net/http"
	"strings"
	"time"

	"voucherd/domain"
)

const generatedIDLength = 16

func (s *server) createVoucher(c *call) error {
	id, terms, err := s.readCreation(c)
	if err != nil {
		return err
	}
	if err := cmp.Or(refuseEarlyLapse(terms), s.refusePastTimes(id, terms)); err != nil {
		return err
	}
	answer, err := s.Sales.Execute(id, domain.Command{Action: domain.Create, Actor: c.caller.actor, Terms: terms})
	if err := refusal(id, &answer, err); err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/vouchers/"+id)
	if answer.Outcome == domain.Unchanged {
		return c.sendVoucher(http.StatusOK, &answer)
	}
	return c.sendVoucher(http.StatusCreated, &answer)
}

func (s *server) readCreation(c *call) (id string, terms *domain.Terms, err error) {
	key, err := c.idempotencyKey()
	if err := cmp.Or(err, c.checkQuery(inBody(creationFields...), keyedBy(key))); err != nil {
		return "", nil, err
	}
	body, err := c.readObject(creationFields...)
	if err != nil {
		return "", nil, err
	}
	if id, terms, err = parseVoucher(body, s.Timezone); err != nil {
		return "", nil, err
	}
	if terms.DrawAt != 0 {
		terms.Beacon = s.Beacon
	}
	terms.ShopID = cmp.Or(terms.ShopID, c.caller.shopID)
	if terms.RefusalForShop(c.caller.shopID) != "" {
		return "", nil, &problem{code: codeForbidden, detail: "shop_id must be the token's; leave it out to get that"}
	}
	if id == "" {
		id = c.caller.newVoucherID(terms.ShopID, key)
	}
	return id, terms, nil
}

// newVoucherID derives the id from the idempotency key, if there is one. A retry then repeats the id
// as well, and no key needs to be stored.
func (who caller) newVoucherID(shopID, key string) string {
	id := rand.Text()
	if key != "" {
		name := string(who.role) // A key is one caller, whatever X-Actor says.
		if who.role.isStaff() {
			name = string(who.actor)
		}
		digest := sha256.Sum256([]byte(strings.Join([]string{name, shopID, key}, "\n")))
		id = base32.StdEncoding.EncodeToString(digest[:])
	}
	return strings.ToLower(id[:generatedIDLength])
}

// refuseEarlyLapse keeps the first buyers from paying for an order that lapses before it can be used.
func refuseEarlyLapse(terms *domain.Terms) error {
	opens := max(terms.BeginsAt, domain.TimeOf(time.Now()))
	if terms.ValidFor == 0 || opens+domain.Time(terms.ValidFor) > terms.UseFrom {
		return nil
	}
	return invalid("valid_for counts from the payment, so the first orders would lapse before use_from (%s); for fixed days, give use_by", terms.UseFrom)
}

// refusePastTimes refuses a use_by or draw_at that has passed, unless the voucher exists already: the
// request may then be a retry of its creation.
func (s *server) refusePastTimes(id string, terms *domain.Terms) error {
	var past error
	switch {
	case hasPassed(terms.UseBy):
		past = invalid("use_by (%s) has passed, and so is before the sale opens", terms.UseBy)
	case hasPassed(terms.DrawAt):
		past = pastDraw(terms.DrawAt)
	default:
		return nil
	}
	existing, err := s.Sales.Execute(id, domain.Command{Action: domain.View})
	if existing.Outcome == domain.VoucherNotFound {
		return past
	}
	return err
}

// hasPassed is false for a time that is not set.
func hasPassed(moment domain.Time) bool { return moment != 0 && !moment.UTC().After(time.Now()) }

func pastDraw(drawAt domain.Time) error {
	return invalid("draw_at (%s) has passed, so nobody could enter", drawAt)
}
