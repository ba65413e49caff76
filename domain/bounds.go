package domain

// Counter names one of a voucher's counts.
type Counter string

// The counters that a rule may ask about.
const (
	UnitsSold      Counter = "sold"
	BuyersWaiting  Counter = "waiting"
	EntriesMade    Counter = "entries"
	OrdersPlaced   Counter = "orders"
	ordersUnpaid   Counter = "unpaid"
	eventsRecorded Counter = "version"
)

func (t *Tally) valueOf(counter Counter) int64 {
	switch counter {
	case UnitsSold:
		return t.Sold()
	case BuyersWaiting:
		return t.Waiting
	case EntriesMade:
		return t.EntriesMade
	case OrdersPlaced:
		return t.Orders
	case ordersUnpaid:
		return t.Unpaid
	case eventsRecorded:
		return t.Version
	}
	panic("unknown counter " + counter)
}

// Bounds are the ranges of time and counts in which the same terms and records give the same decision. They let a
// decision be written while other commands run. Every range includes its ends.
type Bounds struct {
	Earliest, Latest Time
	Counts           []CountBound
	// WhileFirst says that the decision holds only while the command's buyer is the first who waits.
	WhileFirst bool
}

// CountBound is the range in which a counter must stay.
type CountBound struct {
	Counter Counter `json:"counter"`
	Least   int64   `json:"least"`
	Most    int64   `json:"most"`
}

// circumstances are the clock and the counts. A rule only asks questions about them, and each
// question narrows the bounds to where its answer stays the same.
type circumstances struct {
	now    Time
	tally  *Tally
	bounds Bounds
}

func newCircumstances(now Time, tally *Tally) circumstances {
	return circumstances{now: now, tally: tally, bounds: Bounds{Latest: lastTime}}
}

func (c *circumstances) reached(moment Time) bool {
	if c.now >= moment {
		c.bounds.Earliest = max(c.bounds.Earliest, moment)
		return true
	}
	c.bounds.Latest = min(c.bounds.Latest, moment-1)
	return false
}

func (c *circumstances) atLeast(counter Counter, least int64) bool {
	if c.tally.valueOf(counter) >= least {
		c.bounds.Counts = append(c.bounds.Counts, CountBound{Counter: counter, Least: least, Most: maxExact})
		return true
	}
	c.bounds.Counts = append(c.bounds.Counts, CountBound{Counter: counter, Most: least - 1})
	return false
}
