package api

import (
	"maps"
	"net/http"
	"slices"

	"voucherd/domain"
)

// abilities names the permissions by which a client, such as the console, decides what to offer.
var abilities = map[string]*permission{
	"edit_vouchers": mayEditVouchers,
	"read_history":  mayReadHistory,
	"read_orders":   mayReadOrders,
	"read_reports":  mayReadReports,
	"monitor":       mayMonitor,
	"cancel":        mayCancel,
	"refund":        mayRefund,
	"redeem_codes":  mayRedeemByCode,
	"undo":          mayUndo,
}

// describeCaller asks no store, so that signing in works during any outage.
func describeCaller(c *call) error {
	may := slices.DeleteFunc(slices.Sorted(maps.Keys(abilities)), func(name string) bool { return !abilities[name].admits(c.caller) })
	return sendJSON(c, http.StatusOK, struct {
		Role   role         `json:"role"`
		Actor  domain.Actor `json:"actor"`
		ShopID *string      `json:"shop_id"`
		May    []string     `json:"may"`
	}{c.caller.role, c.caller.actor, unlessZero(c.caller.shopID), may})
}
