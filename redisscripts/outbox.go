package redisscripts

import (
	"context"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/eventjson"
)

var confirmScript = script("confirm.lua")

// Chunk is the events that one call has put into the outbox. They are appended together.
type Chunk struct {
	Events []domain.Event
	// Entries are the same events for the log. Each has the body that the deciding instance wrote,
	// with any fields that this version does not know.
	Entries []eventstore.Entry
	stored  string
}

// receipt is what decide.lua tells the caller whose chunk this is.
func (c *Chunk) receipt() string {
	last := &c.Events[len(c.Events)-1]
	return decimal(last.Version) + ":" + decimal(last.At) + ":" + last.CommandID.String()
}

// draftOf writes an event that is yet to be stamped. An outbox line is the stamps (version,
// remaining, time and pay_by) and then the draft (format, type, command id and body).
func draftOf(e domain.Event) string {
	e.PayBy = 0
	return string(eventjson.AppendBody(startDraft(&e), &e))
}

// openDraftOf is draftOf without the body's end, which place.lua adds.
func openDraftOf(e domain.Event) string { return string(eventjson.AppendBodyStart(startDraft(&e), &e)) }

func startDraft(e *domain.Event) []byte {
	out := strconv.AppendInt(make([]byte, 0, 208), e.Format(), 10)
	out = append(append(out, '\t'), e.Type...)
	out = strconv.AppendInt(append(out, '\t'), int64(e.CommandID), 10)
	return append(out, '\t')
}

func parseChunks(voucherID string, texts []string) ([]Chunk, error) {
	chunks := make([]Chunk, len(texts))
	for i, text := range texts {
		size := strings.Count(text, "\n") + 1
		chunks[i] = Chunk{Events: make([]domain.Event, 0, size), Entries: make([]eventstore.Entry, 0, size), stored: text}
		for line := range strings.SplitSeq(text, "\n") {
			if err := chunks[i].addLine(voucherID, line); err != nil {
				return nil, err
			}
		}
	}
	return chunks, nil
}

func (c *Chunk) addLine(voucherID, line string) error {
	fields := codec{rest: line}
	header := eventjson.Header{VoucherID: voucherID}
	var payBy domain.Time
	fields.number(&header.Version)
	fields.number((*int64)(&header.Remaining))
	fields.time(&header.At)
	fields.time(&payBy)
	fields.number(&header.Format)
	fields.text((*string)(&header.Type))
	fields.id(&header.CommandID)
	body := []byte(fields.rest)

	// The body is decoded only to check it: what readers cannot follow must never be acknowledged.
	event, err := eventjson.DecodeBody(&header, body)
	event.PayBy = payBy
	if err != nil || fields.damaged || event.Check() != nil || event.CheckFormat(header.Format) != nil {
		return ErrDamaged
	}
	c.Events = append(c.Events, event)
	c.Entries = append(c.Entries, eventstore.Entry{
		VoucherID: voucherID, Type: header.Type, Version: header.Version, Data: eventjson.Join(&header, body, payBy),
	})
	return nil
}

// latestTerms returns the last terms that the chunks set, or nil.
func latestTerms(chunks []Chunk) (terms *domain.Terms) {
	for i := range chunks {
		for j := range chunks[i].Events {
			if set := chunks[i].Events[j].Terms; set != nil {
				terms = set
			}
		}
	}
	return terms
}

// Confirm moves the mark from one that a round or a snapshot has shown, past chunks that the log holds.
// It reports false if the mark has moved or the outbox no longer starts with those chunks.
func (g *Gate) Confirm(ctx context.Context, voucherID string, from, to Mark, chunks []Chunk) (bool, error) {
	var termsText []byte
	if terms := latestTerms(chunks); terms != nil {
		termsText = eventstore.EncodeTerms(terms)
	}
	var receipts strings.Builder
	stored := make([]string, len(chunks))
	for i := range chunks {
		receipts.WriteString(chunks[i].receipt() + " ")
		stored[i] = chunks[i].stored
	}
	args := append([]string{from.stored, to.encode(), decimal(to.Version), string(termsText), receipts.String()}, stored...)
	return confirmScript.Run(ctx, g.client, []string{key(voucherID, "gate"), key(voucherID, "outbox")}, args).Bool()
}
