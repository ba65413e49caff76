package domain

import "strings"

// Actor says who caused an event: a role, and perhaps a colon and a name, as in "till:till-3".
type Actor string

// The actors that are no staff. The last two may be followed by a name.
const (
	BySystem   Actor = "system"
	ByBuyer    Actor = "buyer"
	ByBackend  Actor = "backend"
	ByOperator Actor = "operator"
)

// holdsKey is also true for the empty actor of an event from before there were actors.
func (a Actor) holdsKey() bool {
	role, _, _ := strings.Cut(string(a), ":")
	return a == "" || Actor(role) == ByBackend || Actor(role) == ByOperator
}

// mayRetryFor says whether the same reference from both actors names the same request. Tills choose
// their references without knowing of each other, while those who hold a key are one shop's systems.
func (a Actor) mayRetryFor(first Actor) bool { return a == first || a.holdsKey() && first.holdsKey() }

// RefusalForShop is the refusal of a command on the voucher itself, from a caller who is confined to
// the given shop. It is empty if that is the voucher's shop, or is itself empty.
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
