package api

import (
	"slices"
	"strings"
)

// role is a kind of caller.
type role string

const (
	// anyone has shown no credential.
	anyone   role = ""
	buyer    role = "buyer"
	backend  role = "backend"
	operator role = "operator"

	viewer   role = "viewer"
	till     role = "till"
	support  role = "support"
	merchant role = "merchant"
)

// permission says who may use a route. The operator always may.
type permission struct {
	roles []role
	// allShops refuses a staff token that has a shop_id.
	allShops bool
}

// Who may do what. The rules in domain then confine a buyer to their own orders, staff to their
// shop, and a till's undo to its own redemption.
var (
	// mayIgnoreCaller is for routes whose answer is the same for everybody. Their credentials are not read.
	mayIgnoreCaller *permission
	mayBrowse       = &permission{roles: []role{anyone, buyer, backend, viewer, till, support, merchant}}
	mayAskWho       = &permission{roles: []role{backend, viewer, till, support, merchant}}
	mayReadPrivate  = &permission{roles: []role{backend, viewer, support, merchant}}
	mayEditVouchers = &permission{roles: []role{merchant}}
	mayReadHistory  = &permission{roles: []role{viewer, support, merchant}}
	mayReadFeed     = &permission{roles: []role{backend}}
	mayReadReports  = &permission{roles: []role{backend, viewer, support, merchant}}
	mayMonitor      = &permission{roles: []role{viewer, support, merchant}, allShops: true}

	mayOrder            = &permission{roles: []role{buyer, backend}}
	mayReadOrders       = &permission{roles: []role{buyer, backend, viewer, support, merchant}}
	mayReadOrderHistory = &permission{roles: []role{backend, viewer, support, merchant}}
	maySeeCodes         = &permission{roles: []role{buyer, backend}}
	mayPay              = &permission{roles: []role{backend}}
	mayCancel           = &permission{roles: []role{buyer, backend, support}}
	mayRefund           = &permission{roles: []role{backend, support}}
	mayRedeemByID       = &permission{roles: []role{backend}}
	mayRedeemByCode     = &permission{roles: []role{backend, till, merchant}}
	mayUndo             = &permission{roles: []role{backend, till, support, merchant}}
)

func (p *permission) admits(who caller) bool {
	return who.role == operator || slices.Contains(p.roles, who.role) && (!p.allShops || who.shopID == "")
}

// refusal names the credentials that would do.
func (p *permission) refusal() error {
	needs := "the admin key"
	if slices.Contains(p.roles, backend) {
		needs = "the service key or the admin key"
	}
	var staffRoles []string
	for _, r := range p.roles {
		if r.isStaff() {
			staffRoles = append(staffRoles, string(r))
		}
	}
	if slices.Contains(p.roles, buyer) {
		needs = "a buyer's token, " + needs
	}
	if len(staffRoles) > 0 {
		needs += ", or a staff token with the role " + strings.Join(staffRoles, " or ")
	}
	if p.allShops {
		needs += " and no shop_id"
	}
	return &problem{code: codeForbidden, detail: "this needs " + needs}
}

func (r role) isStaff() bool { return r == viewer || r == till || r == support || r == merchant }
