package redisscripts

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"

	"voucherd/domain"
	"voucherd/eventstore"
)

// ErrDamaged means that the gate holds something that no script has written. Reload it.
var ErrDamaged = errors.New("the gate is damaged")

// codec reads or writes a line of tab-separated fields. One function describes a record for both
// directions, so the two cannot differ. Zero is an empty field, and empty fields at the end are
// left out.
type codec struct {
	// rest is what is left to read. When writing with stamps, it is the record as it was before.
	rest    string
	writing bool
	out     []byte
	// stamps, if set, makes the codec write a proposal's new versions and times as placeholders.
	stamps  *stamps
	damaged bool
}

// stamps are the version after which, and the time at which, a proposal was decided.
type stamps struct {
	version int64
	now     domain.Time
}

// A placeholder is a marker and an offset, which propose.lua adds to its own version or time.
const (
	placeholderStart = "\x01"
	versionMarker    = placeholderStart + "v"
	timeMarker       = placeholderStart + "t"
)

func decimal[N ~int64 | ~int](number N) string { return strconv.FormatInt(int64(number), 10) }

func (c *codec) line() string { return string(bytes.TrimRight(c.out, "\t")) }

func (c *codec) err() error {
	if c.damaged {
		return ErrDamaged
	}
	return nil
}

func (c *codec) next() (field string) {
	field, c.rest, _ = strings.Cut(c.rest, "\t")
	return field
}

func (c *codec) nextNumber() int64 {
	field := c.next()
	if field == "" {
		return 0
	}
	number, err := strconv.ParseInt(field, 10, 64)
	c.damaged = c.damaged || err != nil
	return number
}

func (c *codec) text(value *string) {
	field := c.next()
	if c.writing {
		c.out = append(append(c.out, *value...), '\t')
	} else {
		*value = field
	}
}

func (c *codec) number(value *int64) {
	if !c.writing {
		*value = c.nextNumber()
		return
	}
	c.next()
	if *value != 0 {
		c.out = strconv.AppendInt(c.out, *value, 10)
	}
	c.out = append(c.out, '\t')
}

func (c *codec) id(value *domain.ID) { c.number((*int64)(value)) }

func (c *codec) version(value *int64) {
	if c.stamps != nil && *value > c.stamps.version {
		c.placeholder(versionMarker, *value-c.stamps.version)
	} else {
		c.number(value)
	}
}

// time is for the time of an event, or one that follows from it.
func (c *codec) time(value *domain.Time) {
	if c.stamps != nil && *value >= c.stamps.now && !c.wasAlready(int64(*value)) {
		c.placeholder(timeMarker, int64(*value-c.stamps.now))
	} else {
		c.number((*int64)(value))
	}
}

// wasAlready says whether the next field had this value before the decision.
func (c *codec) wasAlready(value int64) bool {
	before := codec{rest: c.rest}
	return before.nextNumber() == value
}

func (c *codec) placeholder(marker string, offset int64) {
	c.next()
	c.out = append(strconv.AppendInt(append(c.out, marker...), offset, 10), '\t')
}

func (c *codec) terms(value *domain.Terms) {
	if c.writing {
		c.text(new(string(eventstore.EncodeTerms(value))))
		return
	}
	terms, err := eventstore.DecodeTerms([]byte(c.next()))
	*value, c.damaged = *terms, c.damaged || err != nil
}

// orderTerms reads or writes the terms that [domain.Terms.Complete] needs.
func (c *codec) orderTerms(t *domain.Terms) {
	c.text(&t.ShopID)
	c.number(&t.PayValue)
	c.text(&t.Currency)
	c.number((*int64)(&t.UseBy))
	c.number((*int64)(&t.ValidFor))
}

// order is also written by place.lua, up to PayBy. Layout 1 has the same fields, up to Closing.
func (c *codec) order(o *domain.Order) {
	c.version(&o.Version)
	c.text((*string)(&o.Status))
	c.text(&o.UserID)
	c.time(&o.CreatedAt)
	c.time(&o.PayBy)
	c.step(&o.Payment)
	c.step(&o.Closing)
	c.text((*string)(&o.Code))
	c.text((*string)(&o.RedeemedBy))
	c.time(&o.LapsedAt)
	c.number((*int64)(&o.UseBy))
	c.undos(&o.Undos)
}

// undos must come last in a record, since it reads to the end of the line.
func (c *codec) undos(value *domain.Undos) {
	list := value.List()
	if c.writing {
		for i := range list {
			c.undo(&list[i])
		}
		return
	}
	for c.rest != "" {
		var undo domain.Undo
		c.undo(&undo)
		list = append(list, undo)
	}
	*value = domain.UndosOf(list)
}

func (c *codec) undo(u *domain.Undo) {
	c.time(&u.At)
	c.id(&u.CommandID)
	c.number((*int64)(&u.RedeemedAt)) // It is never the time of the event that is being written.
	c.id(&u.RedemptionID)
	c.text((*string)(&u.RedeemedBy))
	c.text(&u.Reference)
}

func (c *codec) step(s *domain.Step) {
	c.time(&s.At)
	c.id(&s.CommandID)
	c.text(&s.Reference)
}

// buyer is also written by place.lua.
func (c *codec) buyer(b *domain.Buyer) {
	c.number(&b.Held)
	c.id(&b.Latest)
	c.version(&b.LatestVersion)
	c.damaged = c.damaged || b.Held < 1
}

// entry leaves out the place, which has a table of its own. A list may have a million entries, so the usual
// status, waiting, is stored as an empty field.
func (c *codec) entry(n *domain.Entry) {
	status, inDraw := n.Status, int64(0)
	if status == domain.Waiting {
		status = ""
	}
	if n.InDraw {
		inDraw = 1
	}
	c.version(&n.Version)
	c.text((*string)(&status))
	c.text((*string)(&n.Ticket))
	c.id(&n.EnteredBy)
	c.number(&inDraw)
	c.id(&n.OrderID)
	c.id(&n.LeftBy)
	n.Status, n.InDraw = cmp.Or(status, domain.Waiting), inDraw != 0
	c.damaged = c.damaged || n.Ticket == "" || n.Version < 1
}
