package domain

import "strings"

// Actor says who caused an event: a role, and perhaps a colon and a name, as in "till:till-3".
type Actor string

// The actors that are not staff. ByBackend and ByOperator may be followed by a name.
const (
	BySystem   Actor = "system"
	ByBuyer    Actor = "buyer"
	ByBackend  Actor = "backend"
	ByOperator Actor = "operator"
)

// holdsKey says whether the actor used the service key or the admin key. The empty actor of the first release's
// events counts as one.
func (a Actor) holdsKey() bool {
	role, _, _ := strings.Cut(string(a), ":")
	return a == "" || Actor(role) == ByBackend || Actor(role) == ByOperator
}

// mayRetryFor says whether a reference from this actor repeats the request in which first sent it. Tills choose
// their references independently, so two may clash. Callers with a key are one shop's own systems, and share
// theirs.
func (a Actor) mayRetryFor(first Actor) bool { return a == first || a.holdsKey() && first.holdsKey() }

// RefusalForShop returns the refusal for a caller who is confined to the given shop and acts on the voucher
// itself. It is empty if shopID is empty or is the voucher's shop.
func (t *Terms) RefusalForShop(shopID string) Outcome {
	switch {
	case shopID == "" || shopID == t.ShopID:
		return ""
	case t.Visibility == Hidden:
		return VoucherNotFound
	default:
		return Forbidden
	}
}
