package domain

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// The two steps of a draw. The tickets are fixed first, so that nobody can fit them to the randomness.
const (
	CloseDraw Action = "close_draw"
	HoldDraw  Action = "hold_draw"
)

// The events of a draw.
const (
	DrawClosed EventType = "DrawClosed"
	DrawHeld   EventType = "DrawHeld"
)

// The refusals around a draw.
const (
	// DrawOnly refuses a direct order before the draw.
	DrawOnly Outcome = "draw_only"
	// DrawHasCome refuses a change of draw_at from or to a time that has come.
	DrawHasCome Outcome = "draw_has_come"
)

// Draw is how far a voucher's draw has come. The JSON names are part of the stored event format.
type Draw struct {
	// A DrawClosed gives the number and the digest of the tickets, and its time is ClosedAt.
	ClosedAt Time   `json:"closed_at,omitempty"`
	Tickets  int64  `json:"entries,omitempty"`
	Digest   string `json:"entries_digest,omitempty"`
	// A DrawHeld gives the rest, in hex. Round and Signature are those of the beacon, if there is one.
	Randomness string `json:"randomness,omitempty"`
	Round      int64  `json:"round,omitempty"`
	Signature  string `json:"signature,omitempty"`
}

// Beacon is the drand chain that gives a draw its randomness. The zero value is the server's own randomness.
type Beacon struct {
	// Chain is the chain's hash. It and PublicKey are in hex.
	Chain     string `json:"chain"`
	PublicKey string `json:"public_key"`
	// Round 1 is due at Genesis, and one more each Period. Both are in seconds.
	Genesis int64 `json:"genesis_time"`
	Period  int64 `json:"period"`
}

// beaconMargin leaves time for the digest to be seen before the randomness exists.
const beaconMargin Time = 6 * second

// RoundFor is the first round that is due at least six seconds after a draw was closed.
func (b Beacon) RoundFor(closedAt Time) int64 {
	period := b.Period * second
	sinceGenesis := max(0, int64(closedAt+beaconMargin)-b.Genesis*second)
	return (sinceGenesis+period-1)/period + 1
}

// DueAt is when the chain publishes a round.
func (b Beacon) DueAt(round int64) Time { return Time((b.Genesis + (round-1)*b.Period) * second) }

// DigestOf is the SHA-256 of tickets, sorted and joined by line feeds. It sorts them in place.
func DigestOf(tickets []Ticket) string {
	slices.Sort(tickets)
	digest := sha256.New()
	var line []byte
	for _, ticket := range tickets {
		line = append(line, ticket...)
		digest.Write(line)
		line = append(line[:0], '\n')
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Rank sorts items by the SHA-256 of RANDOMNESS:TICKET, lowest first.
func Rank[T any](items []T, randomness string, ticketOf func(T) Ticket) {
	type lot struct {
		hash [sha256.Size]byte
		item T
	}
	lots := make([]lot, len(items))
	text := []byte(randomness + ":")
	for i, item := range items {
		text = append(text[:len(randomness)+1], ticketOf(item)...)
		lots[i] = lot{sha256.Sum256(text), item}
	}
	slices.SortFunc(lots, func(a, b lot) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	for i := range lots {
		items[i] = lots[i].item
	}
}

// PlaceInDraw returns the [Entry.Place] of a ticket that is ranked behind ahead others, in a draw of the given
// number of tickets. It is negative, so the draw comes before all later entries.
func PlaceInDraw(ahead, tickets int) int64 { return int64(ahead - tickets) }

// entriesInDraw returns the entries whose tickets take part in the draw, in no order. It needs the whole sale.
func (l *List) entriesInDraw() []*Entry {
	if l.closed != nil {
		return slices.Clone(l.closed)
	}
	var entries []*Entry
	for _, entry := range l.Entries {
		if entry.InDraw {
			entries = append(entries, entry)
		}
	}
	return entries
}

// ClosingOfDraw is the body of the DrawClosed that the sale's tickets give. It needs the whole sale.
func (l *List) ClosingOfDraw() *Draw {
	entries := l.entriesInDraw()
	tickets := make([]Ticket, len(entries))
	for i, entry := range entries {
		tickets[i] = entry.Ticket
	}
	return &Draw{Tickets: int64(len(tickets)), Digest: DigestOf(tickets)}
}

// AwaitsDraw says that the voucher has a draw, and that it has not been held.
func (v *Voucher) AwaitsDraw() bool { return v.DrawAt != 0 && v.Draw.Randomness == "" }

// drawTakesTickets says whether a new entry still joins the draw. The time alone cannot tell, since a repair may
// have set it back to before draw_at.
func (v *Voucher) drawTakesTickets(given *circumstances) bool {
	return v.DrawAt != 0 && v.Draw.ClosedAt == 0 && !given.reached(v.DrawAt)
}

// closeDraw does not check the command's digest, since the sale may be partial. The sender must have computed it
// from all tickets.
func (s *Sale) closeDraw(c *Command, given *circumstances) (Answer, []Event) {
	switch {
	case s.Draw.ClosedAt != 0:
		return Answer{Outcome: Unchanged, DependsOn: s.Version}, nil
	case s.DrawAt == 0 || !given.reached(s.DrawAt):
		return Answer{Outcome: NotStarted}, nil
	case c.TermsVersion != s.TermsVersion, c.UpToVersion != 0 && given.atLeast(eventsRecorded, c.UpToVersion+1):
		return Answer{Outcome: VersionMismatch}, nil
	}
	return Answer{Outcome: Done}, []Event{{Type: DrawClosed, Actor: c.Actor, Draw: c.Draw}}
}

// holdDraw does not verify the beacon's signature. The sender must have done that.
func (s *Sale) holdDraw(c *Command) (Answer, []Event) {
	switch {
	case s.Draw.Randomness != "":
		return Answer{Outcome: Unchanged, DependsOn: s.Version}, nil
	case s.Draw.ClosedAt == 0:
		return Answer{Outcome: NotStarted}, nil
	case c.Draw.Round != s.RoundOfDraw():
		return Answer{Outcome: VersionMismatch}, nil
	}
	return Answer{Outcome: Done}, []Event{{Type: DrawHeld, Actor: c.Actor, Draw: c.Draw}}
}

// RoundOfDraw is the only round that a closed draw may use, or zero if it uses no beacon.
func (v *Voucher) RoundOfDraw() int64 {
	if v.Beacon == (Beacon{}) || v.Draw.ClosedAt == 0 {
		return 0
	}
	return v.Beacon.RoundFor(v.Draw.ClosedAt)
}

// apply lets a draw take each of its steps once.
func (d *Draw) apply(e *Event) error {
	isClosed, isHeld := d.ClosedAt != 0, d.Randomness != ""
	switch {
	case isHeld:
		return broken(e, "the draw has been held already")
	case e.Type == DrawClosed && !isClosed:
		d.ClosedAt, d.Tickets, d.Digest = e.At, e.Draw.Tickets, e.Draw.Digest
	case e.Type == DrawHeld && isClosed:
		d.Randomness, d.Round, d.Signature = e.Draw.Randomness, e.Draw.Round, e.Draw.Signature
	case e.Type == DrawRestated && (!isClosed || d.ClosedAt == e.Draw.ClosedAt && d.Digest == e.Draw.Digest):
		*d = *e.Draw
	default:
		return broken(e, "a draw is closed once, and then held")
	}
	return nil
}

// applyDraw fixes the tickets, and once there is randomness puts them ahead of all who came later.
func (l *List) applyDraw(draw *Draw) {
	l.closed = l.entriesInDraw()
	if draw.Randomness == "" {
		return
	}
	Rank(l.closed, draw.Randomness, func(entry *Entry) Ticket { return entry.Ticket })
	queue := make([]slot, 0, len(l.closed)+len(l.queue))
	for ahead, entry := range l.closed {
		if entry.Status == Waiting {
			entry.Place = PlaceInDraw(ahead, len(l.closed))
			queue = append(queue, slot{entry, entry.Place})
		}
	}
	queue = append(queue, l.queue...)
	l.queue = queue
}

func (e *Event) checkDrawBody() error {
	d := e.Draw
	closes, holds := e.Type != DrawHeld, e.Type == DrawHeld || d.Randomness != ""
	switch {
	case e.Terms != nil || e.OrderID != 0:
		return fmt.Errorf("%s takes neither terms nor an order_id", e.Type)
	case closes && (!isHex(d.Digest, sha256.Size) || d.Tickets < 0):
		return errors.New("entries or entries_digest is malformed")
	case holds && (!isHex(d.Randomness, sha256.Size) || d.Round < 0 || !isHex(d.Signature, len(d.Signature)/2)):
		return errors.New("randomness, round or signature is malformed")
	case e.Type == DrawRestated && (d.ClosedAt == 0 || !d.ClosedAt.inRange()):
		return errors.New("closed_at must be a time in the years 1970 to 9999")
	}
	return nil
}

func isHex(text string, size int) bool {
	decoded, err := hex.DecodeString(text)
	return err == nil && len(decoded) == size
}

// CheckNewDraw checks terms that add a draw. It does not apply to later changes, which may lower the stock to what
// is sold, as in any sale.
func (t *Terms) CheckNewDraw() error {
	if t.DrawAt != 0 && t.Stock == 0 {
		return Errorf(ErrInvalid, "draw_at needs a stock of 1 or more")
	}
	return nil
}

func (t *Terms) checkDrawTime() error {
	switch {
	case t.DrawAt == 0:
		return nil
	case t.DrawAt <= t.BeginsAt:
		return Errorf(ErrInvalid, "draw_at (%s) must be after begins_at (%s), or nobody could enter", t.DrawAt, t.BeginsAt)
	case t.EndsAt != 0 && t.DrawAt >= t.EndsAt:
		return Errorf(ErrInvalid, "draw_at (%s) must be before ends_at (%s)", t.DrawAt, t.EndsAt)
	case t.UseBy != 0 && t.DrawAt >= t.UseBy:
		return Errorf(ErrInvalid, "draw_at (%s) must be before use_by (%s)", t.DrawAt, t.UseBy)
	}
	return nil
}

func (b Beacon) checkStored() error {
	const longestPeriod = 24 * 3600
	switch {
	case b == Beacon{}:
		return nil
	case b.Period < 1 || b.Period > longestPeriod || b.Genesis < 0 || b.Genesis > int64(lastTime/second):
		return Errorf(ErrInvalid, "the beacon's period or genesis_time is out of range")
	}
	return cmp.Or(checkCharacters("the beacon's chain", b.Chain, oneLine), checkCharacters("the beacon's public_key", b.PublicKey, oneLine))
}
