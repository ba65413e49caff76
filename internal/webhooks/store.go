package webhooks

import (
	"context"
	"time"

	"voucherd/domain"
	"voucherd/internal/subscription"
)

// storeTimeout bounds each call to the Store or the log, but for a search of the whole log.
const storeTimeout = 5 * time.Second

// Mark is the last event of a voucher that an endpoint has had queued, or does not want.
type Mark struct {
	Version int64
	At      domain.Time
}

// Marks has a mark for each voucher.
type Marks map[string]Mark

// covers says whether the endpoint has had the event. It compares the time as well as the version: if an
// event is lost together with all its witnesses, a later event gets the same version.
func (m Marks) covers(event *domain.Event) bool {
	mark := m[event.VoucherID]
	return event.Version <= mark.Version && event.At <= mark.At
}

func (m Marks) raise(event *domain.Event) { m[event.VoucherID] = Mark{event.Version, event.At} }

// Progress is where an endpoint's intake stands.
type Progress struct {
	Checkpoint subscription.Checkpoint
	Marks      Marks
	// OwedFrom is when the endpoint's events begin. Every voucher with an earlier event must have a mark.
	OwedFrom time.Time
}

// Standing is what the Store says of an endpoint as a whole. It is zero for one that is not known.
type Standing struct {
	State    State
	OwedFrom time.Time
	// Rewinds counts the times that its progress has been replaced.
	Rewinds int64
}

// State is how an endpoint is doing.
type State string

// The states. The Store keeps OK, Disabled and Lost; the other two follow from what else it has.
const (
	OK State = "ok"
	// Failing says that an event waits to be tried again.
	Failing State = "failing"
	// Disabled says that the endpoint has answered 410, and Lost that Postgres has lost its progress. Both wait for an operator.
	Disabled State = "disabled"
	Lost     State = "lost"
	// Unattended says that no instance sends to it.
	Unattended State = "unattended"
)

// Outcomes is what a sender has to write down.
type Outcomes struct {
	// Done are deleted from the queue, unless they have been queued again under another Place.
	Done   []Message
	Parked []Parked
}

// Parked is a message that has been refused again and again.
type Parked struct {
	ID    string      `json:"id"`
	Type  string      `json:"type"`
	At    domain.Time `json:"at"`
	Error string      `json:"error"`
}

// Store keeps every endpoint's progress and queue. A replay leaves them alone.
type Store interface {
	subscription.Store
	progressStore
	queueStore

	// Statuses describes every endpoint. Each Lag counts only the messages in the queue.
	Statuses(ctx context.Context) ([]Status, error)
	// Parked lists an endpoint's oldest parked messages.
	Parked(ctx context.Context, name string, limit int) ([]Parked, error)
}

// progressStore is the intake's part. A method with a checkpoint `from` fails as a subscription's Apply
// does, unless that is still stored.
type progressStore interface {
	Standing(ctx context.Context, name string) (Standing, error)
	// BegunEmptyAt is when the database got its tables, or zero if it had rows before it knew webhooks.
	BegunEmptyAt(ctx context.Context) (domain.Time, error)
	// DeclareLost gives an endpoint the state Lost, and takes its checkpoint away.
	DeclareLost(ctx context.Context, endpoint Endpoint, from subscription.Checkpoint) error
	// Begin adds an endpoint.
	Begin(ctx context.Context, endpoint Endpoint, from subscription.Checkpoint, progress Progress) error
	// Rewind replaces an endpoint's progress, and gives it the state OK. It takes the messages from since
	// on out of the queue, but for parked ones, so that they come again behind their orders' earlier events.
	Rewind(ctx context.Context, endpoint Endpoint, progress Progress, since domain.Time) error

	Marks(ctx context.Context, name string) (Marks, error)
	MoveCheckpoint(ctx context.Context, name string, from, to subscription.Checkpoint) error
	// Enqueue gives pick the marks of the batch's vouchers. It stores them as pick leaves them, the
	// messages that pick returns and the batch's checkpoint, all at once.
	Enqueue(ctx context.Context, name string, batch subscription.Batch, pick func(Marks) ([]Message, error)) error
	// QueueLength leaves out the parked messages.
	QueueLength(ctx context.Context, name string) (int, error)
}

// queueStore is the sender's part.
type queueStore interface {
	// Queued returns the messages behind a place that are not parked, in their order.
	Queued(ctx context.Context, name string, after int64) ([]Message, error)
	// Settle deletes the messages that are done, and parks the others. Their first retry is due after retryAfter.
	Settle(ctx context.Context, name string, outcomes Outcomes, retryAfter time.Duration) error
	// TakeRetries returns parked messages whose retry is due. It sets the next retry of each, unless
	// that has been parked for longer than giveUpAfter.
	TakeRetries(ctx context.Context, name string, limit int, retryAfter, giveUpAfter time.Duration) ([]Message, error)
	// RetryParked makes due the parked messages from a time on, enables the endpoint unless it is lost,
	// and returns their number.
	RetryParked(ctx context.Context, name string, since domain.Time) (int64, error)
	// ReportFailures stores a sender's health, and returns the endpoint's standing.
	ReportFailures(ctx context.Context, name string, failures int, lastError string) (Standing, error)
	Disable(ctx context.Context, name string) error
}
