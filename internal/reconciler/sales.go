package reconciler

import (
	"slices"
	"time"

	"voucherd/domain"
	"voucherd/internal/sales"
)

// differingMinutes compares the rows of a voucher's sales with its orders in the log, and returns the
// minutes that are missing, extra or different, oldest first.
func differingMinutes(rows []sales.Minute, sale *domain.Sale) (wrong []domain.Time) {
	logged := sales.ByMinute{}
	for _, order := range sale.ByID {
		logged.AddOrder(order)
	}
	for _, row := range rows {
		counts, isLogged := logged[row.Start]
		if !isLogged || row.Counts != counts || row.Price != sale.Price() {
			wrong = append(wrong, row.Start)
		}
		delete(logged, row.Start)
	}
	for missing := range logged {
		wrong = append(wrong, missing)
	}
	slices.Sort(wrong)
	return wrong
}

// compareSales needs the sale at the version that Postgres has.
func (c *comparison) compareSales(sale *domain.Sale) {
	if c.postgres != nil && c.postgres.HasSales {
		c.wrongMinutes = differingMinutes(c.postgres.Sales, sale)
	}
}

// reportSales says nothing if Postgres has another finding, since the repair of that rebuilds the sales too.
func (c *comparison) reportSales() {
	if len(c.wrongMinutes) == 0 || c.hasFindingIn(inPostgres) {
		return
	}
	c.salesDiffer = true
	c.addFinding(inPostgres, "minutes of sales that are missing, extra or different (%d), the first at %s",
		len(c.wrongMinutes), c.wrongMinutes[0].UTC().Format(time.RFC3339))
}
