package redisscripts

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
)

// ErrDamaged means that the gate holds something that no script has written. Reload it.
var ErrDamaged = errors.New("the gate is damaged")

// Mark names a voucher's last committed event, and carries the counts after it.
type Mark struct {
	// Log is the identity of the log in which the positions hold.
	Log      string              `json:"log"`
	Position eventstore.Position `json:"position"`
	// Tail is the voucher's last position. It is past Position if foreign messages follow.
	Tail eventstore.Position `json:"tail"`
	domain.Tally

	// stored is the text that Redis holds, which scripts compare as it is.
	stored string
}

func (m *Mark) encode() string {
	text, _ := json.Marshal(m) // No field of Mark can fail to encode.
	return string(text)
}

func parseMark(text string) (Mark, error) {
	var mark Mark
	if json.Unmarshal([]byte(text), &mark) != nil {
		return Mark{stored: text}, ErrDamaged
	}
	mark.stored = text
	return mark, nil
}

// fields reads a line of tab-separated values. Past its end, every value is empty.
type fields struct {
	rest    string
	damaged bool
}

func (f *fields) text() (value string) {
	value, f.rest, _ = strings.Cut(f.rest, "\t")
	return value
}

func (f *fields) number() int64 {
	text := f.text()
	if text == "" {
		return 0
	}
	number, err := strconv.ParseInt(text, 10, 64)
	f.damaged = f.damaged || err != nil
	return number
}

func (f *fields) err() error {
	if f.damaged {
		return ErrDamaged
	}
	return nil
}

func (f *fields) order(voucherID string, id domain.ID) domain.Order {
	return domain.Order{
		ID: id, VoucherID: voucherID, Version: f.number(), Status: domain.Status(f.text()), UserID: f.text(),
		CreatedAt: domain.Time(f.number()), PayBy: domain.Time(f.number()), Payment: f.step(), Closing: f.step(),
	}
}

func (f *fields) step() domain.Step {
	return domain.Step{At: domain.Time(f.number()), CommandID: domain.ID(f.number()), Reference: f.text()}
}

// appendNumber appends a tab and the number, with zero as nothing.
func appendNumber[N ~int64](out []byte, number N) []byte {
	if out = append(out, '\t'); number == 0 {
		return out
	}
	return strconv.AppendInt(out, int64(number), 10)
}

func appendText(out []byte, text string) []byte { return append(append(out, '\t'), text...) }

func encodeOrder(o *domain.Order) string {
	out := strconv.AppendInt(make([]byte, 0, 128), o.Version, 10)
	out = appendText(appendText(out, string(o.Status)), o.UserID)
	out = appendNumber(appendNumber(out, o.CreatedAt), o.PayBy)
	if o.Status != domain.Unpaid {
		for _, step := range []domain.Step{o.Payment, o.Closing} {
			out = appendText(appendNumber(appendNumber(out, step.At), step.CommandID), step.Reference)
		}
	}
	return string(out)
}

func encodeBuyer(b domain.Buyer) string {
	return string(appendNumber(appendNumber(strconv.AppendInt(make([]byte, 0, 64), b.Held, 10), b.Latest), b.LatestVersion))
}

func digest(terms *domain.Terms) string {
	sum := sha256.Sum256(eventstore.EncodeTerms(terms))
	return hex.EncodeToString(sum[:16])
}

var decidingFields = []string{"terms_digest", "stock", "limit", "begins_at", "ends_at", "pay_within", "paused"}

// decidingTerms are the values of decidingFields: what the rules need of the terms.
func decidingTerms(t *domain.Terms) []string {
	paused := "0"
	if t.Paused {
		paused = "1"
	}
	return []string{
		digest(t), decimal(t.Stock), decimal(t.PerUserLimit), decimal(t.BeginsAt), decimal(t.EndsAt), decimal(t.PayWithin), paused,
	}
}

func decimal[N ~int64 | ~int](number N) string { return strconv.FormatInt(int64(number), 10) }

// Chunk is the events that one call has put into the outbox. They are appended together.
type Chunk struct {
	Events []domain.Event
	stored string
}

// receipt is what decide.lua tells the caller whose chunk this is.
func (c *Chunk) receipt() string {
	last := &c.Events[len(c.Events)-1]
	return decimal(last.Version) + ":" + decimal(last.At) + ":" + last.CommandID.String()
}

func parseChunks(voucherID string, texts []string) ([]Chunk, error) {
	chunks := make([]Chunk, len(texts))
	for i, text := range texts {
		chunks[i] = Chunk{Events: make([]domain.Event, 0, strings.Count(text, "\n")+1), stored: text}
		for line := range strings.SplitSeq(text, "\n") {
			event, err := parseEvent(voucherID, line)
			if err != nil {
				return nil, err
			}
			chunks[i].Events = append(chunks[i].Events, event)
		}
	}
	return chunks, nil
}

func parseEvent(voucherID, line string) (e domain.Event, err error) {
	f := fields{rest: line}
	e = domain.Event{
		VoucherID: voucherID, Type: domain.EventType(f.text()), Version: f.number(), Remaining: domain.Count(f.number()),
		At: domain.Time(f.number()), CommandID: domain.ID(f.number()),
		OrderID: domain.ID(f.number()), UserID: f.text(), PayBy: domain.Time(f.number()),
	}
	switch note := f.text(); e.Type {
	case domain.VoucherCreated, domain.VoucherChanged:
		e.Reason = note
		e.Terms, err = eventstore.DecodeTerms([]byte(f.rest))
	case domain.VoucherOrdered:
		e.IdempotencyKey = note
	default:
		e.Reference = note
	}
	// What the log's readers would skip as foreign must never be acknowledged.
	if err != nil || f.damaged || e.Check() != nil {
		return e, ErrDamaged
	}
	return e, nil
}
