package api

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"voucherd/internal/sales"
	"voucherd/internal/timetext"
)

// salesReporter adds up sales in the read model, which may be behind or down.
type salesReporter interface {
	Settlement(ctx context.Context, query sales.SettlementQuery) ([]sales.Settlement, error)
	VoucherSales(ctx context.Context, query sales.PeriodQuery) ([]sales.Period, error)
}

// ifReporting wraps a handler that needs [Config.SalesReports].
func (s *server) ifReporting(handler func(*call) error) func(*call) error {
	if s.SalesReports != nil {
		return handler
	}
	return func(*call) error { return &problem{code: codeNotFound, detail: "this server has no reports of sales"} }
}

// lostPlusOfZone matches an offset, or a name such as Etc/GMT+5, whose + has become a space.
var lostPlusOfZone = regexp.MustCompile(`(^|GMT) (\d)`)

// widestOffsetHours lies beyond every real zone, so a wider offset is a typing error.
const widestOffsetHours = 18

// reportZone reads the parameter timezone.
func (s *server) reportZone(text string) (*time.Location, error) {
	if strings.TrimSpace(text) == "" {
		return cmp.Or(s.Timezone, time.UTC), nil
	}
	zone, err := timetext.ParseZone(lostPlusOfZone.ReplaceAllString(text, "$1+$2"))
	if err != nil {
		return nil, invalid("timezone %v", err)
	}
	if zone == time.Local || zone.String() == "localtime" {
		return nil, invalid("timezone must name a zone such as Asia/Shanghai, since Local may differ between instances")
	}
	if _, offset := time.Now().In(zone).Zone(); max(offset, -offset) > widestOffsetHours*60*60 {
		return nil, invalid("timezone %q is more than %d hours from UTC", zone, widestOffsetHours)
	}
	return zone, nil
}
