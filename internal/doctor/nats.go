package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/internal/history"
)

const syncFix = "Put `sync_interval: always` into the jetstream block of each server's configuration, and restart it."

func (r *report) checkNATSLog(ctx context.Context, options jetstream.Options, monitors []string) {
	d, err := jetstream.Describe(ctx, options)
	if d.Version != "" {
		r.checkVersion("NATS", d.Version, 2, 15)
	}
	if !r.reached(err, "--nats") {
		return
	}
	r.rehearseNATS(ctx, options)
	for _, monitor := range monitors {
		r.checkNATSSync(ctx, monitor)
	}
	if len(monitors) < max(d.Replicas, 1) {
		r.note(Unknown, "sync", "a NATS client cannot see whether the servers sync every write",
			"Give --nats-monitor http://HOST:8222 for each server, or look for `sync_interval: always` in their configuration.")
	}
	if !d.HasStream {
		r.note(Warn, "stream", "the stream VOUCHERS does not exist, so its replicas and retention are unchecked", createFix)
		return
	}
	switch {
	case d.Replicas < options.Replicas:
		r.note(Fail, "replicas", fmt.Sprintf("the stream has %d, and --nats-replicas is %d", d.Replicas, options.Replicas),
			"Start `voucherd serve` with that --nats-replicas on a cluster.")
	case len(d.Damaged) > 0:
		r.note(Fail, "replicas", "damaged, with fewer messages than another: "+strings.Join(d.Damaged, ", "),
			"If it leads, let one of the other replicas lead with `nats stream cluster step-down VOUCHERS`. Then mend it as the runbook says. "+
				"One that has just been mended needs time to copy the stream.")
	case len(d.Behind) > 0:
		r.note(Warn, "replicas", "offline or behind: "+strings.Join(d.Behind, ", "), "Bring them back before another one fails.")
	case d.Replicas < 3:
		r.note(Warn, "replicas", fmt.Sprintf("with %d, selling stops with a server, and a lost disk may lose the log", d.Replicas),
			"Use three nodes and --nats-replicas 3, or keep exports.")
	default:
		r.ok("replicas", "all %d are current", d.Replicas)
	}
	r.checkClock(d.Clock, d.Asked, d.Answered, Warn, "it only stamps messages")

	log, err := jetstream.Open(ctx, options)
	if err == nil && d.Bounded {
		r.note(Warn, "retention", "the stream has a limit, at which orders get 503", "Lift it with `nats stream edit VOUCHERS`.")
	} else if err == nil {
		r.ok("retention", "events are kept on disk for good")
	}
	r.checkOpenedLog(ctx, log, err)
}

func (r *report) rehearseNATS(ctx context.Context, options jetstream.Options) {
	shortfalls, err := jetstream.Rehearse(ctx, options)
	shortfalls = slices.DeleteFunc(shortfalls, func(s jetstream.Shortfall) bool { return s.Topic == "version" }) // It has been reported.
	for _, shortfall := range shortfalls {
		r.note(Fail, shortfall.Topic, shortfall.Detail, shortfall.Fix)
	}
	if err != nil {
		r.note(Unknown, "limits", "a try got no answer: "+err.Error(), "Run `voucherd doctor` again.")
	} else if len(shortfalls) == 0 {
		r.ok("rights", "the user may do all that a sale needs")
	}
}

func (r *report) checkNATSSync(ctx context.Context, monitor string) {
	if !strings.Contains(monitor, "://") {
		monitor = "http://" + monitor
	}
	syncs, err := natsSyncsEveryWrite(ctx, monitor)
	switch {
	case err != nil:
		r.note(Fail, "sync", err.Error(), "Set --nats-monitor to the server's http_port.")
	case syncs:
		r.ok("sync", "%s syncs every write", monitor)
	default:
		r.note(Fail, "sync", monitor+" does not sync every write, so a power cut can lose acknowledged orders", syncFix)
	}
}

func natsSyncsEveryWrite(ctx context.Context, monitor string) (bool, error) {
	address := strings.TrimSuffix(strings.TrimRight(monitor, "/"), "/varz") + "/varz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var varz struct {
		JetStream struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			} `json:"config"`
		} `json:"jetstream"`
	}
	if err := json.NewDecoder(response.Body).Decode(&varz); err != nil || varz.JetStream.Config == nil {
		return false, errors.New(monitor + " is not the monitoring port of a server with JetStream")
	}
	return varz.JetStream.Config.SyncAlways, nil
}

const (
	createFix = "`voucherd serve` creates it; if there was one, restore it first with `voucherd log import`."
	// busyBacklog is more than a running projector falls behind in a sale.
	busyBacklog = 50_000
)

// checkOpenedLog takes the result of opening the log as `serve` would, on either broker.
func (r *report) checkOpenedLog(ctx context.Context, log eventstore.Log, err error) {
	if errors.Is(err, eventstore.ErrUnsuitable) {
		r.note(Fail, "retention", err.Error(), "`voucherd serve` refuses to start until that is changed.")
		return
	} else if err != nil {
		r.note(Warn, "stream", err.Error(), createFix)
		return
	}
	defer log.Close()
	status, err := history.Status(ctx, log)
	if err != nil {
		r.note(Fail, "stream", err.Error(), "Nothing is sold until the log can be used.")
		return
	}
	switch backlog, err := log.Backlog(ctx); {
	case err != nil:
		r.note(Unknown, "projector", err.Error(), "Look at the broker's consumer `projector`.")
	case backlog > busyBacklog:
		r.note(Warn, "projector", fmt.Sprintf("it is %d of %d records behind", backlog, status.Records), "Run an instance with the role projector, and read its log.")
	default:
		r.ok("projector", "it is %d of %d records behind", backlog, status.Records)
	}
}
