package upgrade

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
)

const (
	saleID = "sale"
	// clientsEach is how many clients call one instance at a time.
	clientsEach = 4
)

// sale plays the clients of one voucher, and remembers what they were told.
type sale struct {
	t *testing.T

	mu      sync.Mutex
	buyers  int
	orders  []toldOrder
	reasons []string
}

// toldOrder is an order as its buyer last heard of it.
type toldOrder struct {
	id, userID, payBy string
	status            domain.Status
	// reference is that of the payment or the cancellation.
	reference string
}

// client orders from one instance and sends all else to another, which has to learn of the order
// from the stores. If only one instance runs, it is both.
type client struct {
	*sale
	seller, other *rig.Instance
}

// runClients runs work in every client at once, and ends the test if one of them has failed.
func (s *sale) runClients(instances []*rig.Instance, work func(client)) {
	s.t.Helper()
	var clients sync.WaitGroup
	for n, seller := range instances {
		other := instances[(n+1)%len(instances)]
		for range clientsEach {
			clients.Go(func() { work(client{sale: s, seller: seller, other: other}) })
		}
	}
	clients.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// trade sends a fixed mix of all commands. It leaves 4*clientsEach units sold for each instance.
func (s *sale) trade(instances ...*rig.Instance) {
	s.t.Helper()
	s.runClients(instances, func(c client) {
		for _, status := range []domain.Status{domain.Paid, domain.Cancelled, domain.Unpaid, domain.Cancelled, domain.Paid, domain.Unpaid} {
			if !c.buy(status) {
				s.t.Errorf("%s did not sell, though units were left", c.seller.URL)
				return
			}
		}
		c.changeSubtitle()
	})
}

// sellOut buys until every client is refused. It cancels nothing: a refusal may rest on a view that
// is a second old, so a unit that came back late could stay unsold.
func (s *sale) sellOut(instances ...*rig.Instance) {
	s.t.Helper()
	s.runClients(instances, func(c client) {
		for c.buy(domain.Paid) && c.buy(domain.Unpaid) && c.buy(domain.Unpaid) {
			c.changeSubtitle()
		}
	})
}

// buy takes a new buyer's order to the given status. It reports false if the voucher is sold out,
// or if it has failed the test.
func (c client) buy(status domain.Status) bool {
	userID := c.nextBuyer()
	reply := order(c.seller, saleID, userID)
	if reply.Outcome() == "sold_out" {
		return false
	}
	if reply.Status != http.StatusCreated {
		c.t.Errorf("the order of %s: %s", userID, reply)
		return false
	}
	told := toldOrder{id: reply.Get("id"), userID: userID, payBy: reply.Get("pay_by"), status: status}
	if status != domain.Unpaid {
		step := map[domain.Status]string{domain.Paid: "pay", domain.Cancelled: "cancel"}[status]
		told.reference = step + "-of-" + userID
		reply = rig.Retry(func() rig.Reply { return c.other.Step(saleID, told.id, step, told.reference) })
		if reply.Status != http.StatusOK {
			c.t.Errorf("%s: %s", told.reference, reply)
			return false
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orders = append(c.orders, told)
	return true
}

func (s *sale) nextBuyer() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buyers++
	return fmt.Sprint("buyer-", s.buyers)
}

// changeSubtitle takes a new text each time, so that every change has an event.
func (c client) changeSubtitle() {
	c.mu.Lock()
	reason := fmt.Sprint("change-", len(c.reasons))
	c.reasons = append(c.reasons, reason)
	c.mu.Unlock()

	body := fmt.Sprintf(`{"subtitle":%q,"reason":%q}`, reason, reason)
	reply := rig.Retry(func() rig.Reply { return c.other.Patch(saleID, body) })
	if reply.Status != http.StatusOK {
		c.t.Errorf("%s: %s", reason, reply)
	}
}

func (s *sale) unitsSold() (units int) {
	for _, told := range s.orders {
		if told.status != domain.Cancelled {
			units++
		}
	}
	return units
}
