package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
)

// Shortfall is a setting of the server that lets the log open, but would make a sale fail later.
type Shortfall struct {
	// Topic is "version", "rights" or "limits".
	Topic       string
	Detail, Fix string
}

// rehearsalName is used wherever a rehearsal needs a voucher's id or a consumer's name.
const rehearsalName = "voucherd-rehearsal"

// Rehearse tries the requests that a sale will make, without storing a message. If there is no stream
// yet, it skips those that need one. With an error, it also returns the shortfalls found until then.
func Rehearse(ctx context.Context, options Options) ([]Shortfall, error) {
	l, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	defer l.conn.Close()
	shortfalls := serverShortfalls(l.conn)
	if isBefore(l.conn.ConnectedServerVersion(), 2, 12) {
		return shortfalls, nil
	}
	denied, err := l.deniedRights(ctx)
	if len(denied) > 0 {
		shortfalls = append(shortfalls, Shortfall{
			Topic: "rights", Detail: mayNotPublish(strings.Join(denied, ", ")), Fix: "Add that to the user's permissions, and reload the servers.",
		})
	}
	if err != nil {
		return shortfalls, err
	}
	stream, err := l.js.Stream(ctx, streamName)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return shortfalls, nil
	} else if err != nil {
		return shortfalls, l.explain(err)
	}
	l.useStream(stream)
	shortfalls = append(shortfalls, streamShortfalls(stream.CachedInfo().Config)...)
	if len(denied) > 0 {
		return shortfalls, nil // The other tries might get no answer.
	}
	for _, try := range []func(context.Context) ([]Shortfall, error){l.tryLargestBatch, l.tryReader} {
		found, err := try(ctx)
		if err != nil {
			return shortfalls, err
		}
		shortfalls = append(shortfalls, found...)
	}
	return shortfalls, nil
}

func serverShortfalls(conn *nats.Conn) (shortfalls []Shortfall) {
	if version := conn.ConnectedServerVersion(); isBefore(version, 2, 15) {
		shortfalls = append(shortfalls, Shortfall{
			Topic:  "version",
			Detail: "NATS " + version + " is too old: it may acknowledge an order whose sync has failed, and it syncs a batch event by event",
			Fix:    "Upgrade to 2.15 or later.",
		})
	}
	if size := conn.MaxPayload(); size < largestEvent {
		shortfalls = append(shortfalls, limitShortfall(fmt.Sprintf("the server's max_payload of %d bytes is too small for long terms", size), "Raise it to 256KB or more."))
	}
	return shortfalls
}

func streamShortfalls(config natsjs.StreamConfig) []Shortfall {
	if config.MaxMsgsPerSubject <= 0 {
		return nil
	}
	return []Shortfall{limitShortfall(
		fmt.Sprintf("the stream's max_msgs_per_subject stops each voucher at %d orders", config.MaxMsgsPerSubject),
		"Lift it with `nats stream edit VOUCHERS --no-discard-per-subject --max-msgs-per-subject=-1`.",
	)}
}

func limitShortfall(detail, fix string) Shortfall {
	return Shortfall{Topic: "limits", Detail: detail, Fix: fix}
}

// rights pairs each right to publish with a subject that needs it, and to which an empty message
// does nothing.
var rights = []struct{ name, subject string }{
	{eventPrefix + ">", eventPrefix + rehearsalName + ".ordered"},
	{barrierPrefix + ">", barrierSubject},
	{barrierPrefix + ">", haltPrefix + rehearsalName + ".note"},
	{"$JS.API.STREAM.*." + streamName, "$JS.API.STREAM.INFO." + streamName},
	{getSubject, getSubject},
	{"$JS.API.CONSUMER.*." + streamName + ".>", "$JS.API.CONSUMER.CREATE." + streamName + "." + rehearsalName},
	{"$JS.API.CONSUMER.*." + streamName + ".>", "$JS.API.CONSUMER.CREATE." + streamName + "." + rehearsalName + "." + filterOf(rehearsalName)},
	{"$JS.API.CONSUMER.*." + streamName + ".>", "$JS.API.CONSUMER.INFO." + streamName + "." + eventstore.DefaultConsumer},
	{"$JS.API.CONSUMER.*." + streamName + ".>", deleteConsumerPrefix + rehearsalName},
	{"$JS.API.CONSUMER.MSG.NEXT." + streamName + ".*", "$JS.API.CONSUMER.MSG.NEXT." + streamName + "." + rehearsalName},
	{"$JS.ACK.>", "$JS.ACK." + streamName + "." + rehearsalName + ".1.1.1.1.1"},
}

func (l *log) deniedRights(ctx context.Context) (names []string, err error) {
	for _, right := range rights {
		denied, err := call(ctx, l, func(ctx context.Context) (bool, error) { return l.isDenied(ctx, right.subject) })
		if err != nil {
			return names, err
		}
		if denied && !slices.Contains(names, right.name) {
			names = append(names, right.name)
		}
	}
	return names, nil
}

// isDenied relies on the server to report a violation before it answers the next ping.
func (l *log) isDenied(ctx context.Context, subject string) (bool, error) {
	if err := l.conn.PublishMsg(unstorable(subject)); err != nil {
		return false, err
	}
	if err := l.conn.FlushWithContext(ctx); err != nil {
		return false, err
	}
	err := l.conn.LastError()
	return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), strconv.Quote(subject)), nil
}

// unstorable is a message that no stream takes, since it expects one whose name is not valid.
func unstorable(subject string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{natsjs.ExpectedStreamHeader: {"no.stream"}}}
}

// tryLargestBatch sends the last message of a full batch without the others. The server then says
// either that the batch is incomplete, or that it is too large.
func (l *log) tryLargestBatch(ctx context.Context) ([]Shortfall, error) {
	message := unstorable(barrierSubject)
	message.Header.Set(batchIDHeader, l.newBatchID())
	message.Header.Set(batchSequenceHeader, strconv.Itoa(eventstore.MaxBatch))
	_, err := l.publish(ctx, message)
	refusal, answered := errors.AsType[*natsjs.APIError](err)
	switch {
	case !answered:
		return nil, err
	case refusal.ErrorCode == errCodeBatchTooLarge:
		return []Shortfall{limitShortfall(
			fmt.Sprintf("the server's limit on a batch, max_msgs, is under %d, which stops a voucher at its first rush", eventstore.MaxBatch),
			fmt.Sprintf("Set `limits { batch { max_msgs: %d } }` in the jetstream block of each server, and restart it.", eventstore.MaxBatch),
		)}, nil
	default:
		return nil, nil
	}
}

func (l *log) tryReader(ctx context.Context) ([]Shortfall, error) {
	reader, err := l.createReader(ctx, filterOf(rehearsalName), 1, true)
	if err == nil {
		l.removeReader(reader)
		return nil, nil
	}
	if refusal, answered := errors.AsType[*natsjs.APIError](err); answered && refusal.Code < 500 {
		return []Shortfall{limitShortfall(
			"the server refuses the consumer that a reload needs: "+refusal.Description,
			"Lift that limit, such as max_consumers, on the stream and the account.",
		)}, nil
	}
	return nil, err
}
