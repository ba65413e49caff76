package chaos

import (
	"fmt"
	"time"
)

type action string

const (
	order       action = "order"
	pay         action = "pay"
	cancel      action = "cancel"
	redeem      action = "redeem"
	refund      action = "refund"
	readOrder   action = "read order"
	readVoucher action = "read voucher"
	patch       action = "patch"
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
	// Token is the idempotency key, the reference or the reason, which the event repeats.
	Token string
	// Order is the one asked about, or the one that the answer names.
	Order string
	// Stock and Paused are what a patch asks for.
	Stock  int64
	Paused bool

	// Call and Return count from the start of the run.
	Call, Return time.Duration
	Outcome      string
	// Status is the order's, and Seen the voucher, as the answer has them.
	Status string
	Seen   standing
}

// standing is a voucher at one version.
type standing struct {
	Version, Stock, Remaining int64
	Paused                    bool
}

func (o *operation) undecided() bool { return o.Outcome == noAnswer || o.Outcome == unavailable }

func (o *operation) acknowledgedChange() bool {
	return o.Outcome == ok && o.Action != readOrder && o.Action != readVoucher
}

func (o *operation) String() string { return fmt.Sprintf("%+v", *o) }

// event is a message of the log, as its documented JSON has it.
type event struct {
	Type      string
	Voucher   string `json:"voucher_id"`
	Version   int64
	Remaining int64
	At        time.Time
	Command   string    `json:"command_id"`
	Order     string    `json:"order_id"`
	User      string    `json:"user_id"`
	PayBy     time.Time `json:"pay_by"`
	Key       string    `json:"idempotency_key"`
	Reference string
	Reason    string
	Terms     struct {
		Stock  int64
		Limit  int `json:"per_user_limit"`
		Paused bool
	}
	Restatement restatement
}

type restatement struct {
	Status           string
	CreatedAt        time.Time `json:"created_at"`
	PaidAt           time.Time `json:"paid_at"`
	PaymentReference string    `json:"payment_reference"`
	ClosedAt         time.Time `json:"closed_at"`
	ClosingReference string    `json:"closing_reference"`
}

func (e *event) token() string { return e.Key + e.Reference + e.Reason }

// tables are the rows of Postgres.
type tables struct {
	vouchers map[string]standing
	orders   []orderRow
}

type orderRow struct{ Voucher, ID, Buyer, Status string }

// rule names a kind of violation.
type rule string

const (
	brokenLog       rule = "broken log"
	oversold        rule = "oversold"
	pastLimit       rule = "past the limit"
	unitMissing     rule = "unit missing"
	twice           rule = "applied twice"
	notInLog        rule = "not in the log"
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
