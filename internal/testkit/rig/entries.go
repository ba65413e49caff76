package rig

import "net/http"

// Enter puts a buyer into a voucher's list, with the service key.
func (c *Client) Enter(voucherID, userID string) Reply {
	return c.onEntry(http.MethodPost, voucherID, userID)
}

// Entry reads a buyer's entry.
func (c *Client) Entry(voucherID, userID string) Reply {
	return c.onEntry(http.MethodGet, voucherID, userID)
}

// Leave takes a buyer out of the list.
func (c *Client) Leave(voucherID, userID string) Reply {
	return c.onEntry(http.MethodDelete, voucherID, userID)
}

func (c *Client) onEntry(method, voucherID, userID string) Reply {
	return c.Do(Request{Method: method, Path: "/v1/vouchers/" + voucherID + "/entry", Key: ServiceKey, Header: map[string]string{"X-User-ID": userID}})
}

// Draw reads a voucher's draw, without a key.
func (c *Client) Draw(voucherID string) Reply {
	return c.Do(Request{Path: "/v1/vouchers/" + voucherID + "/draw"})
}
