package redisscripts

import (
	"strings"

	"voucherd/domain"
)

// table is one kind of a sale's records in the gate. Scripts, reloads and comparisons treat its keys
// and values as plain text.
type table struct {
	// name ends in "-sorted" for a table that Redis keeps in the order of its values, which are
	// then whole numbers.
	name string
	// keyOf names the record that concerns a command or an event, or is empty.
	keyOf func(subject) string
	// keys visits the keys of all records that a sale has.
	keys func(sale *domain.Sale, visit func(key string))
	// write writes nothing for a record that the sale lacks.
	write func(c *codec, sale *domain.Sale, key string)
	read  func(c *codec, sale *domain.Sale, key string)
	// orderOf, if set, names the order that a record is about, for reports.
	orderOf func(key, value string) domain.ID
	// findsOrder, if set, says whether a command that needs such a record needs its order too.
	findsOrder func(*domain.Command) bool
}

func always(*domain.Command) bool { return true }

var tables = []*table{ordersTable, buyersTable, keysTable, codesTable, changesTable, creationTable, entriesTable, queueTable}

func (t *table) isSorted() bool { return strings.HasSuffix(t.name, "-sorted") }

// sizeField is the gate's field that says how many records the table must have.
func (t *table) sizeField() string { return "size:" + t.name }

// encode returns the empty text for a record that the sale lacks. It uses the codec's buffer again.
func (t *table) encode(c *codec, sale *domain.Sale, key string) string {
	*c = codec{writing: true, out: c.out[:0]}
	t.write(c, sale, key)
	return c.line()
}

// subject is what a command or an event is about.
type subject struct {
	orderID, changeID      domain.ID
	userID, idempotencyKey string
	code                   domain.Code
	creates                bool
	// entrant is the buyer whose entry it concerns.
	entrant string
}

func subjectOfCommand(c *domain.Command) subject {
	switch {
	case c.Action == domain.Place:
		return subject{orderID: c.ID, userID: c.UserID, idempotencyKey: c.Note}
	case c.Action == domain.Change:
		return subject{changeID: c.ID}
	case c.Action == domain.Serve:
		return subject{orderID: c.ID, userID: c.UserID, entrant: c.UserID}
	case c.Action == domain.Enter:
		return subject{userID: c.UserID, entrant: c.UserID}
	case c.Action == domain.ReadEntry, c.Action == domain.Leave:
		return subject{entrant: c.UserID}
	case c.OrderID == 0:
		return subject{code: c.ShownCode, creates: c.Action == domain.Create}
	default:
		return subject{orderID: c.OrderID}
	}
}

func subjectOfEvent(e *domain.Event) subject {
	if e.Type == domain.VoucherChanged {
		return subject{changeID: e.CommandID}
	}
	about := subject{orderID: e.OrderID, userID: e.UserID, idempotencyKey: e.IdempotencyKey, code: e.Code, creates: e.Type == domain.VoucherCreated}
	if e.Restatement != nil {
		about.code = e.Restatement.Code
	}
	if e.Ticket != "" {
		about.entrant = e.UserID
	}
	return about
}

// ordersTable maps an order's id to the order.
var ordersTable = &table{
	name:  "orders",
	keyOf: func(s subject) string { return idKey(s.orderID) },
	keys:  func(sale *domain.Sale, visit func(string)) { visitKeys(sale.ByID, domain.ID.String, visit) },
	write: func(c *codec, sale *domain.Sale, key string) {
		if order := sale.ByID[idOf(key)]; order != nil {
			c.order(order)
		}
	},
	read: func(c *codec, sale *domain.Sale, key string) {
		order := &domain.Order{ID: idOf(key), VoucherID: sale.ID}
		c.order(order)
		sale.ByID[order.ID] = order
	},
	orderOf: func(key, _ string) domain.ID { return idOf(key) },
}

// buyersTable maps a user's id to the units that they hold, if there is a limit.
var buyersTable = &table{
	name:  "buyers",
	keyOf: func(s subject) string { return s.userID },
	keys: func(sale *domain.Sale, visit func(string)) {
		for userID := range sale.Buyers {
			visit(userID)
		}
	},
	write: func(c *codec, sale *domain.Sale, key string) {
		if buyer, holds := sale.Buyers[key]; holds {
			c.buyer(&buyer)
		}
	},
	read: func(c *codec, sale *domain.Sale, key string) {
		var buyer domain.Buyer
		c.buyer(&buyer)
		sale.Buyers[key] = buyer
	},
	orderOf: func(_, value string) domain.ID { return parseBuyer(value).Latest },
}

// keysTable maps a user's id and an idempotency key to the order's id.
var keysTable = &table{
	name: "keys",
	keyOf: func(s subject) string {
		if s.idempotencyKey == "" {
			return ""
		}
		return joinBuyerKey(domain.BuyerKey{UserID: s.userID, Key: s.idempotencyKey})
	},
	keys: func(sale *domain.Sale, visit func(string)) { visitKeys(sale.Keys, joinBuyerKey, visit) },
	write: func(c *codec, sale *domain.Sale, key string) {
		c.id(new(sale.Keys[splitBuyerKey(key)]))
	},
	read: func(c *codec, sale *domain.Sale, key string) {
		sale.Keys[splitBuyerKey(key)] = domain.ID(c.nextNumber())
	},
	orderOf:    func(_, value string) domain.ID { return idOf(value) },
	findsOrder: always,
}

// codesTable maps a code to its order's id.
var codesTable = &table{
	name:  "codes",
	keyOf: func(s subject) string { return string(s.code) },
	keys: func(sale *domain.Sale, visit func(string)) {
		for code := range sale.ByCode {
			visit(string(code))
		}
	},
	write: func(c *codec, sale *domain.Sale, key string) { c.id(new(sale.ByCode[domain.Code(key)])) },
	read: func(c *codec, sale *domain.Sale, key string) {
		sale.ByCode[domain.Code(key)] = domain.ID(c.nextNumber())
	},
	orderOf:    func(_, value string) domain.ID { return idOf(value) },
	findsOrder: always,
}

// changesTable maps the command of each change of terms to its version.
var changesTable = &table{
	name:  "changes",
	keyOf: func(s subject) string { return idKey(s.changeID) },
	keys:  func(sale *domain.Sale, visit func(string)) { visitKeys(sale.Changes, domain.ID.String, visit) },
	write: func(c *codec, sale *domain.Sale, key string) { c.version(new(sale.Changes[idOf(key)])) },
	read:  func(c *codec, sale *domain.Sale, key string) { sale.Changes[idOf(key)] = c.nextNumber() },
}

const creationKey = "creation"

// creationTable has one record: the command that created the voucher, and its terms.
var creationTable = &table{
	name: "creation",
	keyOf: func(s subject) string {
		if s.creates {
			return creationKey
		}
		return ""
	},
	keys: func(sale *domain.Sale, visit func(string)) {
		if sale.CreatedBy != 0 {
			visit(creationKey)
		}
	},
	write: func(c *codec, sale *domain.Sale, _ string) {
		if sale.CreatedBy != 0 {
			readOrWriteCreation(c, sale, creationKey)
		}
	},
	read: readOrWriteCreation,
}

func readOrWriteCreation(c *codec, sale *domain.Sale, _ string) {
	c.id(&sale.CreatedBy)
	c.terms(&sale.Original)
}

func visitKeys[K comparable, V any](records map[K]V, format func(K) string, visit func(string)) {
	for key := range records {
		visit(format(key))
	}
}

// idKey is empty for the id zero.
func idKey(id domain.ID) string {
	if id == 0 {
		return ""
	}
	return id.String()
}

// idOf returns zero, which nothing has, for a text that is no id.
func idOf(text string) domain.ID {
	id, _ := domain.ParseID(text)
	return id
}

func parseBuyer(value string) (buyer domain.Buyer) {
	c := codec{rest: value}
	c.buyer(&buyer)
	return buyer
}

func joinBuyerKey(key domain.BuyerKey) string { return key.UserID + "\t" + key.Key }

func splitBuyerKey(text string) (key domain.BuyerKey) {
	key.UserID, key.Key, _ = strings.Cut(text, "\t")
	return key
}
