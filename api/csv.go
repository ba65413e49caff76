package api

import (
	"encoding/csv"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"voucherd/domain"
)

const (
	csvPageSize = 2000
	// csvPageTimeout is how long a client may take over one page.
	csvPageTimeout = time.Minute
)

var csvHeader = []string{
	"id", "voucher_id", "user_id", "status", "created_at", "pay_by", "paid_at",
	"cancelled_at", "expired_at", "redeemed_at", "refunded_at", "payment_reference", "closing_reference",
}

// wantsCSV says whether the Accept header ranks CSV above JSON. On a tie, the first wins.
func wantsCSV(accept string) bool {
	best, bestQuality := "", 0.0
	for offer := range strings.SplitSeq(accept, ",") {
		mediaType, parameters, _ := mime.ParseMediaType(offer)
		quality, err := strconv.ParseFloat(parameters["q"], 64)
		if err != nil {
			quality = 1
		}
		if (mediaType == "text/csv" || mediaType == "application/json") && quality > bestQuality {
			best, bestQuality = mediaType, quality
		}
	}
	return best == "text/csv"
}

// exportOrders streams the matching orders: all of them if limit is zero. It reads page by page, so
// that a slow client holds neither memory nor a lock in Postgres.
func (s *server) exportOrders(c *call, query domain.OrderQuery, limit int) error {
	query.Limit = csvPageSize
	if limit > 0 {
		query.Limit = limit
	}
	orders, err := s.searchOrders(c, query)
	if err != nil {
		return err
	}
	header := c.w.Header()
	header.Set("Content-Type", "text/csv; charset=utf-8")
	header.Set("Content-Disposition", `attachment; filename="orders.csv"`)
	header["Cache-Control"] = noStore
	if c.r.Method == http.MethodHead { // Its writes never fail, so nothing would stop the reading.
		return nil
	}
	_, _ = io.WriteString(c.w, "\uFEFF") // Without it, Excel reads the file in a legacy encoding.
	out := csv.NewWriter(c.w)
	out.UseCRLF = true
	_ = out.Write(csvHeader) // out.Error reports every failed write.
	for {
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(csvPageTimeout))
		for i := range orders {
			_ = out.Write(csvRow(&orders[i]))
		}
		out.Flush()
		if out.Error() != nil || limit > 0 || len(orders) < csvPageSize {
			return nil //nolint:nilerr // A client that has gone needs no answer.
		}
		query.Before = orders[len(orders)-1].ID
		if orders, err = s.searchOrders(c, query); err != nil {
			s.sampledLogger.Warn().Err(problemOf(err).cause).Str("request_id", c.id).Msg("a CSV export was cut off")
			panic(http.ErrAbortHandler) // Breaks the connection, so that the client sees that the file is incomplete.
		}
	}
}

func csvRow(o *domain.Order) []string {
	return []string{
		`="` + o.ID.String() + `"`, textCell(o.VoucherID), textCell(o.UserID), string(o.Status),
		o.CreatedAt.String(), o.PayBy.String(), o.Payment.At.String(),
		o.ClosedAt(domain.Cancelled).String(), o.ClosedAt(domain.Expired).String(),
		o.ClosedAt(domain.Redeemed).String(), o.ClosedAt(domain.Refunded).String(),
		textCell(o.Payment.Reference), textCell(o.Closing.Reference),
	}
}

// These match text that a spreadsheet would run as a formula or convert to another type. A leading
// apostrophe is escaped too, so that a program can always strip exactly one.
var (
	formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[-=+@'＝＋－＠])`)
	truthValue   = regexp.MustCompile(`(?i)^\s*(true|false)\s*$`)
	numberOrDate = regexp.MustCompile(`(?i)^([^\pL]|[etz年月日]|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+$`)
)

// textCell keeps a user's text as text in a spreadsheet.
func textCell(text string) string {
	// Where the list separator is a semicolon, what follows one begins a cell as well.
	if guarded := formulaStart.ReplaceAllString(text, "$1'$2"); guarded != text || strings.Contains(text, ";") {
		return guarded
	}
	if truthValue.MatchString(text) || strings.ContainsAny(text, "0123456789") && numberOrDate.MatchString(text) {
		return `="` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
