// Package jetstream keeps the log in the NATS JetStream stream VOUCHERS, one JSON event per message
// on the subject vouchers.<id>.<what happened>.
//
// An acknowledgement means "on disk" only when the server runs with sync_interval: always.
//
// A replica whose files are damaged skips what it has lost, just as all replicas skip a message that
// was deleted on purpose. So a skip by a follower is believed only if the leader makes it too
// (cursor.go), and one by the leader only if a majority does (holes.go and absence.go).
package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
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
	barrierSubject = barrierPrefix + "barrier"
	everything     = ">"
	identityKey    = "voucherd.identity"
	importingKey   = "voucherd.importing"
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

	denials  *denials
	absences *absences
	holes    atomic.Pointer[holes]
	// latestInfo is set once the stream is open. On a cluster it is renewed every second.
	latestInfo atomic.Pointer[natsjs.StreamInfo]

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

func newLog(options Options) *log {
	return &log{passUnreadable: options.PassUnreadable, batchPrefix: rand.Text()[:8], denials: newDenials(), absences: newAbsences()}
}

// Open connects and checks that the server and the stream can hold a log. If they cannot, the
// error is an [eventstore.ErrUnsuitable].
func Open(ctx context.Context, options Options) (eventstore.Log, error) {
	l, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := l.openStream(ctx, options); err != nil {
		l.conn.Close()
		return nil, l.explain(err)
	}
	var life context.Context
	life, l.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	l.watching.Go(func() { l.watchNode(life) })
	return l, nil
}

func (l *log) Close() error {
	l.stopWatching()
	l.conn.Close()
	l.watching.Wait()
	return nil
}

func (l *log) info(ctx context.Context) (*natsjs.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := call(ctx, l, func(ctx context.Context) (*natsjs.StreamInfo, error) {
		stream, err := l.js.Stream(ctx, streamName)
		if err != nil {
			return nil, err
		}
		return stream.CachedInfo(), nil
	})
	if err == nil {
		err = checkLeader(info)
	}
	if err != nil {
		return nil, err
	}
	l.latestInfo.Store(info)
	return info, nil
}

// infoWith is info with a list of subjects or of deleted messages. The list may be long, so it is not cached.
func (l *log) infoWith(ctx context.Context, list natsjs.StreamInfoOpt) (*natsjs.StreamInfo, error) {
	info, err := call(ctx, l, func(ctx context.Context) (*natsjs.StreamInfo, error) { return l.stream.Info(ctx, list) })
	if err == nil {
		err = checkLeader(info)
	}
	if err != nil {
		return nil, err
	}
	summary := *info
	summary.State.Subjects, summary.State.Deleted = nil, nil
	l.latestInfo.Store(&summary)
	return info, nil
}

func checkLeader(info *natsjs.StreamInfo) error {
	if info.Cluster != nil && info.Config.Replicas > 1 && info.Cluster.Leader == "" {
		return errors.New("the stream has no leader")
	}
	return nil
}

func leaderOf(info *natsjs.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}

func (l *log) isReplicated() bool { return l.latestInfo.Load().Config.Replicas > 1 }

func (l *log) Status(ctx context.Context) (eventstore.Status, error) {
	info, err := l.info(ctx)
	if err != nil {
		return eventstore.Status{}, err
	}
	return eventstore.Status{
		Identity:  identityOf(info),
		Last:      eventstore.Position{Major: info.State.LastSeq},
		Records:   int64(info.State.Msgs),
		Replicas:  info.Config.Replicas,
		Importing: info.Config.Metadata[importingKey] != "",
	}, nil
}

func identityOf(info *natsjs.StreamInfo) string {
	if identity := info.Config.Metadata[identityKey]; identity != "" {
		return identity
	}
	return info.Created.UTC().Format(time.RFC3339Nano) // The stream was made by hand.
}

func (l *log) SetImporting(ctx context.Context, importing bool) error {
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	if importing {
		return l.setMetadata(ctx, info.Config, importingKey, "true")
	}
	return l.setMetadata(ctx, info.Config, importingKey, "")
}

// setMetadata writes the stream's config back with one key changed. An empty value removes the key.
func (l *log) setMetadata(ctx context.Context, config natsjs.StreamConfig, key, value string) error {
	metadata := map[string]string{} // The config's own map is shared with latestInfo.
	maps.Copy(metadata, config.Metadata)
	metadata[key] = value
	if value == "" {
		delete(metadata, key)
	}
	config.Metadata = metadata
	_, err := call(ctx, l, func(ctx context.Context) (natsjs.Stream, error) { return l.js.UpdateStream(ctx, config) })
	return err
}

func (l *log) Vouchers(ctx context.Context) ([]string, error) { return l.listIDs(ctx, eventPrefix) }

// listIDs returns the ids that have a subject <prefix><id>.<anything>.
func (l *log) listIDs(ctx context.Context, prefix string) ([]string, error) {
	info, err := l.infoWith(ctx, natsjs.WithSubjectFilter(prefix+"*.*"))
	if err != nil {
		return nil, fmt.Errorf("list the stream's subjects: %w", err)
	}
	if err := l.confirmHoles(ctx, info, spanFrom(1)); err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for subject := range info.State.Subjects {
		id, _, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
		if domain.CheckVoucherID("id", id) == nil {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), nil
}

// filterOf matches one voucher's messages, or with an empty id all messages.
func filterOf(voucherID string) string {
	if voucherID == "" {
		return everything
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
	// A read of one voucher would miss an event on another subject, so all readers must treat it as foreign.
	if owner := record.VoucherID(); owner != "" && owner != voucherOf(subject) {
		record.Foreign = fmt.Errorf("an event of voucher %s on the subject %q", owner, subject)
		record.Event = domain.Event{}
	}
	return record, err
}
