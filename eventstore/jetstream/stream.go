package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/domain"
	"voucherd/eventstore"
)

var streamSubjects = []string{eventPrefix + ">", barrierPrefix + ">"}

const (
	errCodeReplicasNeedCluster natsjs.ErrorCode = 10074

	largestEvent = 256 << 10
)

func (l *log) openStream(ctx context.Context, options Options) error {
	if err := checkVersion(l.conn.ConnectedServerVersion()); err != nil {
		return err
	}
	stream, err := l.js.Stream(ctx, streamName)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		if !options.Create {
			return domain.Errorf(eventstore.ErrMissing, "the stream %s does not exist: "+
				"`voucherd serve` creates it on a first start; after a loss, run `voucherd log import` or `voucherd reconcile --recover`", streamName)
		}
		stream, err = l.createStream(ctx, options.Replicas)
	}
	if err != nil {
		return explainSetup(err)
	}
	config := stream.CachedInfo().Config
	if faults := configFaults(config); len(faults) > 0 {
		return fmt.Errorf("the stream %s is %w: %s; change it with `nats stream edit %[1]s`",
			streamName, eventstore.ErrUnsuitable, strings.Join(faults, "; "))
	}
	if options.Create && (options.Replicas > config.Replicas || !config.AllowAtomicPublish) {
		config.Replicas, config.AllowAtomicPublish = max(options.Replicas, config.Replicas), true
		if stream, err = l.js.UpdateStream(ctx, config); err != nil {
			return explainSetup(err)
		}
	}
	l.useStream(stream)
	return nil
}

func (l *log) useStream(stream natsjs.Stream) {
	l.stream = stream
	l.latestInfo.Store(stream.CachedInfo())
}

func (l *log) createStream(ctx context.Context, replicas int) (natsjs.Stream, error) {
	stream, err := l.js.CreateStream(ctx, natsjs.StreamConfig{
		Name:               streamName,
		Description:        "The event log of voucherd: the only truth about every voucher.",
		Subjects:           streamSubjects,
		Storage:            natsjs.FileStorage,
		Retention:          natsjs.LimitsPolicy,
		Discard:            natsjs.DiscardNew,
		Replicas:           max(replicas, 1),
		AllowAtomicPublish: true,
		Metadata:           map[string]string{identityKey: rand.Text()},
	})
	if errors.Is(err, natsjs.ErrStreamNameAlreadyInUse) { // Another instance was first.
		return l.js.Stream(ctx, streamName)
	}
	return stream, err
}

func explainSetup(err error) error {
	switch {
	case hasCode(err, errCodeReplicasNeedCluster):
		return fmt.Errorf("the server is %w: it is not in a cluster, so --nats-replicas must be 1", eventstore.ErrUnsuitable)
	case errors.Is(err, natsjs.ErrJetStreamNotEnabled), errors.Is(err, natsjs.ErrJetStreamNotEnabledForAccount):
		return fmt.Errorf("%w: start the server with JetStream on", err)
	}
	return err
}

// checkVersion refuses a server without atomic batches, which would store a batch's messages one
// by one even after the first had failed its condition.
func checkVersion(version string) error {
	if isBefore(version, 2, 12) {
		return fmt.Errorf("NATS server %s is %w: atomic batches need 2.12 or later, and safe syncs 2.15", version, eventstore.ErrUnsuitable)
	}
	return nil
}

// isBefore is also true of a version that cannot be read.
func isBefore(version string, leastMajor, leastMinor int) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err != nil || major < leastMajor || major == leastMajor && minor < leastMinor
}

// configFaults lists the settings under which the stream would drop, alter or misreport events.
func configFaults(c natsjs.StreamConfig) []string {
	discardsOld := c.Discard == natsjs.DiscardOld
	var faults []string
	for _, rule := range []struct {
		broken bool
		fault  string
	}{
		{c.Storage != natsjs.FileStorage, "it is kept in memory"},
		{c.Retention != natsjs.LimitsPolicy, "its retention removes acknowledged events"},
		{c.MaxAge > 0, "max_age would drop old events"},
		{c.MaxMsgs > 0 && discardsOld, "max_msgs would drop old events"},
		{c.MaxBytes > 0 && discardsOld, "max_bytes would drop old events"},
		{c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject, "max_msgs_per_subject would drop old events"},
		{c.MaxMsgSize > 0 && c.MaxMsgSize < largestEvent, "max_msg_size is under 256 KiB, too small for long terms"},
		{c.AllowRollup, "allow_rollup_hdrs lets one message erase others"},
		{c.PersistMode == natsjs.AsyncPersistMode, "its persist_mode acknowledges before writing"},
		{c.NoAck, "no_ack is set"},
		{c.SubjectTransform != nil, "it transforms subjects"},
		{!slices.Contains(c.Subjects, streamSubjects[0]) && !slices.Contains(c.Subjects, eventPrefix+"*.*") ||
			!slices.Contains(c.Subjects, streamSubjects[1]), "its subjects must include " + strings.Join(streamSubjects, " and ")},
	} {
		if rule.broken {
			faults = append(faults, rule.fault)
		}
	}
	return faults
}
