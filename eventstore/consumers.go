package eventstore

import "context"

// DefaultConsumer is the consumer of [Log.Follow] and [Log.Backlog].
const DefaultConsumer = "projector"

// Consumers is a Log that many readers can follow, each at its own pace through a durable consumer
// of its own. A consumer's name follows the rules of a voucher's id.
type Consumers interface {
	// FollowAs places the named consumer just after the given position, and moves no other.
	FollowAs(ctx context.Context, name string, after Position) (Feed, error)

	// BacklogOf counts the records that the named consumer has not acknowledged: all of them, if
	// it does not exist.
	BacklogOf(ctx context.Context, name string) (int64, error)
}
