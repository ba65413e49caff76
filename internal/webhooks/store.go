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

// covers also asks the time. If every witness of a lost event is lost too, a later event gets its version.
func (m Marks) covers(event *domain.Event) bool {
	mark := m[event.VoucherID]
	return event.Version <= mark.Version && event.At <= mark.At
}

func (m Marks) raise(event *domain.Event) { m[event.VoucherID] = Mark{event.Version, event.At} }

// Progress is where an endpoint's intake stands.
type Progress struct {
	Checkpoint subscription.Checkpoint
	Marks      Marks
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
	// Done has the ids of the messages that leave the queue.
	Done   []string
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
	// State is empty for an endpoint that is not known.
	State(ctx context.Context, name string) (State, error)
	// BegunEmptyAt is when the database got its tables, or zero if it had rows before it knew webhooks.
	BegunEmptyAt(ctx context.Context) (domain.Time, error)
	// DeclareLost adds an endpoint in the state Lost, unless it is known.
	DeclareLost(ctx context.Context, endpoint Endpoint) error
	// Begin adds an endpoint.
	Begin(ctx context.Context, endpoint Endpoint, from subscription.Checkpoint, progress Progress) error
	// Rewind replaces an endpoint's progress, and gives it the state OK.
	Rewind(ctx context.Context, endpoint Endpoint, progress Progress) error

	Marks(ctx context.Context, name string) (Marks, error)
	MoveCheckpoint(ctx context.Context, name string, from, to subscription.Checkpoint) error
	// Enqueue gives pick the marks of the batch's vouchers. It stores them as pick leaves them, the
	// messages that pick returns and the batch's checkpoint, all at once.
	Enqueue(ctx context.Context, name string, batch subscription.Batch, pick func(Marks) []Message) error
	// QueueLength leaves out the parked messages.
	QueueLength(ctx context.Context, name string) (int, error)
}

// queueStore is the sender's part.
type queueStore interface {
	// Queued returns the messages behind a place that are not parked, in their order.
	Queued(ctx context.Context, name string, after int64) ([]Message, error)
	// Settle parks a message with its first retry after the given time.
	Settle(ctx context.Context, name string, outcomes Outcomes, retryAfter time.Duration) error
	// TakeRetries returns parked messages whose retry is due. It sets the next retry of each, unless
	// that has been parked for longer than giveUpAfter.
	TakeRetries(ctx context.Context, name string, limit int, retryAfter, giveUpAfter time.Duration) ([]Message, error)
	// RetryParked makes due the parked messages from a time on, enables the endpoint unless it is lost,
	// and returns their number.
	RetryParked(ctx context.Context, name string, since domain.Time) (int64, error)
	// ReportFailures stores a sender's health, and returns the endpoint's State.
	ReportFailures(ctx context.Context, name string, failures int, lastError string) (State, error)
	Disable(ctx context.Context, name string) error
}
