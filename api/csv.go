package api

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"voucherd/domain"
)

const (
	csvType = "text/csv; charset=utf-8"
	// byteOrderMark begins a file. Without it, Excel reads the file in a legacy encoding.
	byteOrderMark = "\uFEFF"
)

var csvHeader = []string{
	"id", "voucher_id", "user_id", "status", "created_at", "pay_by", "paid_at",
	"cancelled_at", "expired_at", "redeemed_at", "refunded_at", "payment_reference", "closing_reference",
	"shop_id", "amount", "currency", "updated_at", "use_by", "lapsed_at", "redeemed_by",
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

// exportOrders streams the matching orders: all of them, unless the listing has a limit.
func (s *server) exportOrders(c *call, l *listing, orders source[domain.Order]) error {
	lines := newCSVLines()
	encode := func(order *domain.Order) ([]byte, error) { return lines.of(csvRow(order)), nil }
	reader := orders.reader(l.cursor, cmp.Or(l.limit, math.MaxInt), encode)
	piece, err := reader.next(c)
	if err != nil {
		return err
	}
	header := c.w.Header()
	header.Set("Content-Type", csvType)
	header.Set("Content-Disposition", `attachment; filename="orders.csv"`)
	c.keepPrivate()
	_, _ = io.WriteString(c.w, byteOrderMark)
	_, _ = c.w.Write(lines.of(csvHeader)) // If these fail, so does the next write.
	for {
		c.extendWriteDeadline()
		if !c.sendPiece(piece) || reader.done() {
			return nil
		}
		if piece, err = reader.next(c); err != nil {
			s.sampledLogger.Warn().Err(problemOf(err).cause).Str("request_id", c.id).Msg("a CSV export was cut off")
			panic(http.ErrAbortHandler) // Breaks the connection, so that the client sees that the file is incomplete.
		}
	}
}

// csvLines encodes one line at a time.
type csvLines struct {
	line   bytes.Buffer
	writer *csv.Writer
}

func newCSVLines() *csvLines {
	l := &csvLines{}
	l.writer = csv.NewWriter(&l.line)
	l.writer.UseCRLF = true
	return l
}

// of returns a line that is valid until the next call.
func (l *csvLines) of(cells []string) []byte {
	l.line.Reset()
	_ = l.writer.Write(cells) // A buffer takes every write.
	l.writer.Flush()
	return l.line.Bytes()
}

func csvRow(o *domain.Order) []string {
	return []string{
		`="` + o.ID.String() + `"`, textCell(o.VoucherID), textCell(o.UserID), string(o.Status),
		o.CreatedAt.String(), o.PayBy.String(), o.Payment.At.String(),
		o.ClosedAt(domain.Cancelled).String(), o.ClosedAt(domain.Expired).String(),
		o.ClosedAt(domain.Redeemed).String(), o.ClosedAt(domain.Refunded).String(),
		textCell(o.Payment.Reference), textCell(o.Closing.Reference),
		textCell(o.ShopID), strconv.FormatInt(o.Amount, 10), textCell(o.Currency), o.UpdatedAt().String(), o.UseBy.String(),
		o.LapsedAt.String(), textCell(string(o.RedeemedBy)),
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
