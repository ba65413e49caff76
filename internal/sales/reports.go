package sales

import (
	"encoding/json"
	"time"
)

// Account is one shop's money in one currency.
type Account struct{ ShopID, Currency string }

// Total is a number of steps, and the sum of their orders' amounts.
type Total struct {
	Count int64 `json:"count"`
	// Amount is a whole number of minor units, which 64 bits may not hold.
	Amount json.Number `json:"amount"`
}

// Settlement is what has happened to an account in one day.
type Settlement struct {
	Account
	Paid, Refunded, Redeemed Total
}

// SettlementQuery selects the accounts that have had a payment, a refund, a redemption or an undo in
// one day, in the order of their shops and currencies.
type SettlementQuery struct {
	Day Day
	// ShopID, unless empty, leaves out the other shops.
	ShopID string
	// After, unless nil, continues a listing behind this account.
	After *Account
	Limit int
}

// Period is what one voucher has sold in the minute, hour or day that begins at Start.
type Period struct {
	Start time.Time
	Counts
}

// PeriodQuery selects the periods in which a voucher's orders have taken a step, oldest first.
type PeriodQuery struct {
	VoucherID string
	Step      Step
	Zone      *time.Location
	// From leaves out the minutes before it.
	From  time.Time
	Limit int
}
