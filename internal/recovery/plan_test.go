package recovery

import (
	"slices"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
)

// soldOut is a sale whose three units the orders 1, 2 and 3 hold, unpaid.
func soldOut(t *testing.T) *domain.Sale {
	t.Helper()
	sale, terms := &domain.Sale{}, domain.Terms{Kind: domain.Flash, Title: "Sale", Stock: 3, PerUserLimit: 1}
	commands := []domain.Command{{ID: 100, Action: domain.Create, Terms: &terms}}
	for id := domain.ID(1); id <= 3; id++ {
		commands = append(commands, domain.Command{ID: id, Action: domain.Place, UserID: "buyer" + id.String()})
	}
	for i := range commands {
		if _, event, err := sale.Decide("sale", &commands[i], 1000); err != nil || event == nil {
			t.Fatalf("%+v gave no event: %v", commands[i], err)
		}
	}
	return sale
}

func witnessed(id domain.ID, status domain.Status) Order {
	order := domain.Order{ID: id, UserID: "buyer" + id.String(), Status: status, Version: 9, CreatedAt: 1000}
	if status == domain.Paid || status == domain.Redeemed {
		order.Payment.At = 1500
	}
	if status != domain.Unpaid && status != domain.Paid {
		order.Closing.At = 2000
	}
	return Order{Order: order}
}

// replan makes the plan, and folds its events as a reader of the log would get them.
func replan(t *testing.T, terms domain.Terms, orders ...Order) (*Plan, *domain.Sale) {
	t.Helper()
	repair := Repair{VoucherID: "sale", CommandID: 200, At: 3000, HighestSeen: 9, Terms: terms, Orders: orders}
	plan, err := repair.Plan(soldOut(t))
	if err != nil {
		t.Fatal(err)
	}
	sale := soldOut(t)
	for i := range plan.Events {
		event, err := eventstore.Decode(eventstore.Encode(&plan.Events[i]))
		if err == nil {
			err = sale.Apply(&event)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if end := plan.Events[0].RepairEnd(); end != sale.Mark || end.Version < 9+VersionStep {
		t.Fatalf("the repair is to end at %v, and ends at %v", end, sale.Mark)
	}
	return plan, sale
}

func TestALostCutInStockWaitsForTheUnitsThatCameBack(t *testing.T) {
	terms := soldOut(t).Terms
	terms.Stock, terms.UnknownJSON = 2, `{"colour":"red"}`
	plan, sale := replan(t, terms, witnessed(4, domain.Paid), witnessed(1, domain.Cancelled), witnessed(2, domain.Expired))
	if len(plan.LeftOut) > 0 || sale.Terms != terms || sale.Remaining != 0 || sale.Paid != 1 {
		t.Fatalf("left out %v, and ends as %+v", plan.LeftOut, sale.Voucher)
	}
}

func TestTheLastUnitGoesToTheOrderThatHasComeFurthest(t *testing.T) {
	unconfirmed := witnessed(4, domain.Redeemed)
	unconfirmed.Unconfirmed = true
	plan, sale := replan(t, soldOut(t).Terms, unconfirmed, witnessed(5, domain.Unpaid), witnessed(6, domain.Paid), witnessed(3, domain.Cancelled))
	if plan.LeftOut[4] == nil || plan.LeftOut[5] == nil || sale.ByID[6] == nil || sale.Remaining != 0 || sale.Stock != 3 {
		t.Fatalf("left out %v, and ends as %+v", plan.LeftOut, sale.Voucher)
	}
}

func TestEveryStepOfAnOrderIsProgress(t *testing.T) {
	ordered, paid := domain.VoucherOrdered, domain.OrderPaid
	untried := slices.DeleteFunc(domain.EventTypes(), func(step domain.EventType) bool {
		_, to := step.Transition()
		return to == ""
	})
	for _, path := range [][]domain.EventType{
		{ordered, domain.OrderCancelled},
		{ordered, domain.OrderExpired},
		{ordered, paid, domain.OrderLapsed, domain.OrderRefunded},
		{ordered, paid, domain.OrderRedeemed, domain.OrderUnredeemed, domain.OrderRedeemed, domain.OrderUnredeemed, domain.OrderRefunded},
	} {
		var order domain.Order
		for i, step := range path {
			before := Progress(&order)
			order.Apply(&domain.Event{Type: step, OrderID: 1, Version: int64(i + 1), At: domain.Time(i + 1)})
			if Progress(&order) <= before {
				t.Errorf("a recovery would undo the last step of %v", path[:i+1])
			}
			untried = slices.DeleteFunc(untried, func(other domain.EventType) bool { return other == step })
		}
	}
	if len(untried) > 0 {
		t.Errorf("no path has %v", untried)
	}
}
