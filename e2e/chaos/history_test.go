package chaos

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

type action string

const (
	order       action = "order"
	pay         action = "pay"
	cancel      action = "cancel"
	redeem      action = "redeem"
	undo        action = "unredeem"
	refund      action = "refund"
	readOrder   action = "read order"
	readVoucher action = "read voucher"
	patch       action = "patch"
	enter       action = "enter"
	leave       action = "leave"
	readEntry   action = "read entry"
	readDraw    action = "read draw"
	// readTickets is asked only of a draw that was seen closed.
	readTickets action = "read tickets"
)

// Outcomes besides the API's own error codes.
const (
	ok          = "ok"
	noAnswer    = "no answer"
	unavailable = "unavailable"
)

// operation is one HTTP request and its answer. A retry is an operation of its own.
type operation struct {
	Action        action
	Voucher, User string
	// Token is the idempotency key, the reference or the reason, which the event repeats. An undo
	// has that of its redemption.
	Token string
	// Order is the one asked about, or the one that the answer names.
	Order string
	// Till is who asks, or empty for the backend. A till redeems by Code.
	Till string
	// Code is the one that a till was shown, or the one that the answer has.
	Code string
	// CodeAlone says that the request does not name the voucher, which Postgres then has to find.
	CodeAlone bool
	// Repeats says that a till sends this request again, whatever the answer was.
	Repeats bool
	// Stock and Paused are what a patch asks for, and DrawAt too unless it is zero.
	Stock  int64
	Paused bool
	DrawAt time.Time

	// Call and Return count from the start of the run.
	Call, Return time.Duration
	Outcome      string
	// Status and ClosingReference are the order's, and Seen the voucher, as the answer has them.
	Status, ClosingReference string
	Seen                     standing
	// Ticket, EntryStatus and Position are the entry's. IsNew says that it came with a 201.
	Ticket, EntryStatus string
	Position            int
	IsNew               bool
	// Draw is as the answer has it. Of a list of tickets it has the number and the digest.
	Draw drawView
}

// standing is a voucher at one version.
type standing struct {
	Version, Stock, Remaining, Waiting int64
	Paused                             bool
}

func (o *operation) undecided() bool { return o.Outcome == noAnswer || o.Outcome == unavailable }

func (o *operation) acknowledgedChange() bool {
	return o.Outcome == ok && !strings.HasPrefix(string(o.Action), "read ")
}

// kind tells apart the requests that take different ways through the product.
func (o *operation) kind() string {
	switch {
	case o.Action == order && o.Voucher == free.id:
		return "free order"
	case o.Repeats:
		return "repeated " + string(o.Action)
	case o.Action == redeem && o.CodeAlone:
		return "redeem by code alone"
	case o.Action == redeem && o.Till != "":
		return "redeem by code and voucher"
	default:
		return string(o.Action)
	}
}

func (o *operation) String() string { return fmt.Sprintf("%+v", *o) }

// event is a message of the log, as its documented JSON has it.
type event struct {
	Type        string
	Voucher     string `json:"voucher_id"`
	Version     int64
	Remaining   int64
	At          time.Time
	Command     string    `json:"command_id"`
	Order       string    `json:"order_id"`
	User        string    `json:"user_id"`
	PayBy       time.Time `json:"pay_by"`
	Key         string    `json:"idempotency_key"`
	Reference   string
	Reason      string
	Actor       string
	Code        string
	UseBy       time.Time `json:"use_by"`
	Terms       terms
	Restatement restatement
	Ticket      string
	InDraw      bool `json:"in_draw"`
	Draw        draw
	// Entry is the body of an EntryRestated.
	Entry entry
}

type draw struct {
	ClosedAt              time.Time `json:"closed_at"`
	Entries               int
	Digest                string `json:"entries_digest"`
	Randomness, Signature string
	Round                 int64
}

func (d draw) isClosed() bool { return !d.ClosedAt.IsZero() }

func (d draw) isHeld() bool { return d.Randomness != "" }

// drawView is the public reply about a draw.
type drawView struct {
	draw
	Status, Source, Chain string
	DrawAt                time.Time `json:"draw_at"`
}

// chain is a beacon's. Its times are in seconds.
type chain struct {
	Chain   string
	Genesis int64 `json:"genesis_time"`
	Period  int64
}

type terms struct {
	Stock          int64
	Limit          int `json:"per_user_limit"`
	Paused         bool
	Shop           string `json:"shop_id"`
	Amount         int64  `json:"pay_value"`
	Currency       string
	Codes, Payment string
	ValidFor       duration `json:"valid_for"`
	Waitlist       bool
	DrawAt         time.Time `json:"draw_at"`
	Beacon         chain
}

func (t *terms) isFree() bool { return t.Payment == "none" }

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

type restatement struct {
	Status           string
	CreatedAt        time.Time `json:"created_at"`
	PaidAt           time.Time `json:"paid_at"`
	PaymentReference string    `json:"payment_reference"`
	ClosedAt         time.Time `json:"closed_at"`
	ClosingReference string    `json:"closing_reference"`
	Code             string
	RedeemedBy       string `json:"redeemed_by"`
	Undos            undos
	LapsedAt         time.Time `json:"lapsed_at"`
	UseBy            time.Time `json:"use_by"`
}

// undos has a line for each redemption that was undone. As a text it keeps events and rows comparable.
type undos string

type undone struct {
	Reference  string
	RedeemedBy string    `json:"redeemed_by"`
	RedeemedAt time.Time `json:"redeemed_at"`
	At         time.Time `json:"undone_at"`
}

func (u *undos) add(one undone) { *u += undos(fmt.Sprintln(one)) }

func (u *undos) UnmarshalJSON(data []byte) error {
	var list []undone
	err := json.Unmarshal(data, &list)
	for _, one := range list {
		u.add(one)
	}
	return err
}

func (e *event) token() string { return e.Key + e.Reference + e.Reason }

// till is empty for an event that no till has caused.
func (e *event) till() string {
	if name, isTill := strings.CutPrefix(e.Actor, "till:"); isTill {
		return name
	}
	return ""
}

// rule names a kind of violation.
type rule string

const (
	brokenLog       rule = "broken log"
	oversold        rule = "oversold"
	pastLimit       rule = "past the limit"
	unitMissing     rule = "unit missing"
	twice           rule = "applied twice"
	wrongCode       rule = "wrong code"
	codeDenied      rule = "code denied"
	outOfTime       rule = "validity ignored"
	leftOpen        rule = "order left open"
	passedOver      rule = "buyer passed over"
	offeredAgain    rule = "offer made again"
	notServed       rule = "list not served"
	wrongTicket     rule = "wrong ticket"
	wrongPosition   rule = "wrong position"
	wrongDraw       rule = "wrong draw"
	drawnTwice      rule = "drawn twice"
	gateDiffers     rule = "gate differs"
	notInLog        rule = "not in the log"
	wrongWebhook    rule = "wrong webhook"
	unasked         rule = "unasked change"
	wrongAnswer     rule = "wrong answer"
	halted          rule = "halted"
	notLinearizable rule = "not linearizable"
	unchecked       rule = "not checked"
	postgresDiffers rule = "Postgres differs"
	toolFailed      rule = "tool failed"
	tooLittle       rule = "too little happened"
)

type violation struct {
	rule   rule
	detail string
}

type violations []violation

func (v *violations) add(broken rule, format string, args ...any) {
	*v = append(*v, violation{broken, fmt.Sprintf(format, args...)})
}

func (v violations) String() string {
	const shown = 10
	text := fmt.Sprintf("%d violations", len(v))
	for _, one := range v[:min(len(v), shown)] {
		text += fmt.Sprintf("\n%s: %s", one.rule, one.detail)
	}
	return text
}
