// Package jetstream keeps the log in the NATS JetStream stream VOUCHERS, one JSON event per message
// on the subject vouchers.<id>.<what happened>.
//
// An acknowledgement means "on disk" only when the server runs with sync_interval: always.
package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/domain"
	"voucherd/eventstore"
)

const (
	streamName     = "VOUCHERS"
	eventPrefix    = "vouchers."
	barrierPrefix  = "voucherd."
	identityKey    = "voucherd.identity"
	importingKey   = "voucherd.importing"
	requestTimeout = 5 * time.Second
)

// Options say how to reach the stream.
type Options struct {
	// URL is one or more NATS URLs, separated by commas.
	URL string
	// Replicas applies when the stream is created, and raises the count of an existing one.
	Replicas int
	// Create makes the stream if it is missing. Without it a missing stream is an error.
	Create bool
	// PassUnreadable gives an event that is [eventstore.Record.Unreadable] to the caller, who must stop
	// its voucher there. Without it, one of format 2 ends a read with ErrNewerFormat.
	PassUnreadable bool
	// CredentialsFile, CAFile, CertFile and KeyFile are optional paths.
	CredentialsFile, CAFile, CertFile, KeyFile string
}

type log struct {
	conn   *nats.Conn
	js     natsjs.JetStream
	stream natsjs.Stream

	passUnreadable bool
	// batchPrefix and batches make batch ids that are unique and short: each message stores one.
	batchPrefix string
	batches     atomic.Uint64
}

// Open connects and checks that the server and the stream can hold a log. If they cannot, the
// error is an [eventstore.ErrUnsuitable].
func Open(ctx context.Context, options Options) (eventstore.Log, error) {
	conn, err := nats.Connect(options.URL, connectOptions(options)...)
	if err != nil {
		return nil, err
	}
	l := &log{conn: conn, passUnreadable: options.PassUnreadable, batchPrefix: rand.Text()[:8]}
	if l.js, err = natsjs.New(conn, natsjs.WithDefaultTimeout(requestTimeout)); err == nil {
		err = l.openStream(ctx, options)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

func connectOptions(options Options) []nats.Option {
	result := []nats.Option{
		nats.Name("voucherd"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 200*time.Millisecond),
		// A buffered publish could land long after its caller gave up.
		nats.ReconnectBufSize(-1),
		// A frozen server is left for another node within seconds.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(2 * time.Second),
		nats.Timeout(2 * time.Second),
		// The default handler prints to stderr. Callers see these failures as their own errors.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if options.CredentialsFile != "" {
		result = append(result, nats.UserCredentials(options.CredentialsFile))
	}
	if options.CAFile != "" {
		result = append(result, nats.RootCAs(options.CAFile))
	}
	if options.CertFile != "" || options.KeyFile != "" {
		result = append(result, nats.ClientCert(options.CertFile, options.KeyFile))
	}
	return result
}

func (l *log) Close() error {
	l.conn.Close()
	return nil
}

// info fetches through a handle of its own, since Stream.Info is not safe for concurrent use.
func (l *log) info(ctx context.Context) (*natsjs.StreamInfo, error) {
	stream, err := l.js.Stream(ctx, streamName)
	if err != nil {
		return nil, l.explain(err)
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && info.Config.Replicas > 1 && info.Cluster.Leader == "" {
		return nil, errors.New("the stream has no leader")
	}
	return info, nil
}

func (l *log) explain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("not connected to NATS")
	}
	return err
}

func (l *log) Status(ctx context.Context) (eventstore.Status, error) {
	info, err := l.info(ctx)
	if err != nil {
		return eventstore.Status{}, err
	}
	identity := info.Config.Metadata[identityKey]
	if identity == "" { // The stream was made by hand.
		identity = info.Created.UTC().Format(time.RFC3339Nano)
	}
	return eventstore.Status{
		Identity:  identity,
		Last:      eventstore.Position{Major: info.State.LastSeq},
		Records:   int64(info.State.Msgs),
		Importing: info.Config.Metadata[importingKey] != "",
	}, nil
}

func (l *log) SetImporting(ctx context.Context, importing bool) error {
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	delete(config.Metadata, importingKey)
	if importing {
		config.Metadata[importingKey] = "true"
	}
	_, err = l.js.UpdateStream(ctx, config)
	return err
}

func (l *log) Vouchers(ctx context.Context) ([]string, error) {
	stream, err := l.js.Stream(ctx, streamName)
	if err != nil {
		return nil, l.explain(err)
	}
	info, err := stream.Info(ctx, natsjs.WithSubjectFilter(eventPrefix+"*.*"))
	if err != nil {
		return nil, fmt.Errorf("list the stream's subjects: %w", err)
	}
	ids := map[string]bool{}
	for subject := range info.State.Subjects {
		if id := voucherOf(subject); domain.CheckVoucherID("id", id) == nil {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), nil
}

// filterOf matches one voucher's messages, or with an empty id all messages.
func filterOf(voucherID string) string {
	if voucherID == "" {
		return ">"
	}
	return eventPrefix + voucherID + ".*"
}

// voucherOf returns the voucher whose filter matches the subject, if any.
func voucherOf(subject string) string {
	rest, isEvent := strings.CutPrefix(subject, eventPrefix)
	id, last, hasLast := strings.Cut(rest, ".")
	if !isEvent || !hasLast || strings.Contains(last, ".") {
		return ""
	}
	return id
}

func (l *log) parseMessage(sequence uint64, subject string, data []byte) (eventstore.Record, error) {
	position := eventstore.Position{Major: sequence}
	if strings.HasPrefix(subject, barrierPrefix) {
		return eventstore.Record{Position: position, Data: data}, nil
	}
	record, err := eventstore.ParseRecord(position, data)
	if l.passUnreadable && record.Unreadable() != nil {
		err = nil
	}
	// The fold would not see an event outside its voucher's subjects, so nobody may.
	if owner := record.VoucherID(); owner != "" && owner != voucherOf(subject) {
		record.Foreign = fmt.Errorf("an event of voucher %s on the subject %q", owner, subject)
		record.Event = domain.Event{}
	}
	return record, err
}
