package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
)

const syncFix = "Put `sync_interval: always` into the jetstream block of each server's configuration, and restart it."

func (e *exam) natsLog(ctx context.Context, options jetstream.Options, monitors []string) {
	d, err := jetstream.Describe(ctx, options)
	if d.Version != "" {
		e.version("NATS", d.Version, 2, 12)
	}
	if !e.reached(err, "--nats") {
		return
	}
	for _, monitor := range monitors {
		e.natsSync(ctx, monitor)
	}
	if len(monitors) < max(d.Replicas, 1) {
		e.note(Unknown, "sync", "a NATS client cannot see whether the servers sync every write",
			"Give --nats-monitor http://HOST:8222 for each server, or look for `sync_interval: always` in their configuration.")
	}
	if !d.HasStream {
		e.note(Warn, "stream", "the stream VOUCHERS does not exist, so its replicas and retention are unchecked", createFix)
		return
	}
	switch {
	case d.Replicas < options.Replicas:
		e.note(Fail, "replicas", fmt.Sprintf("the stream has %d, and --nats-replicas is %d", d.Replicas, options.Replicas),
			"Start `voucherd serve` with that --nats-replicas on a cluster.")
	case len(d.Behind) > 0:
		e.note(Warn, "replicas", "offline or behind: "+strings.Join(d.Behind, ", "), "Bring them back before another one fails.")
	case d.Replicas < 3:
		e.note(Warn, "replicas", fmt.Sprintf("with %d, selling stops with a server, and a lost disk may lose the log", d.Replicas),
			"Use three nodes and --nats-replicas 3, or keep exports.")
	default:
		e.ok("replicas", "all %d are current", d.Replicas)
	}
	e.clock(d.Clock, d.Asked, d.Answered, Warn, "it only stamps messages")

	log, err := jetstream.Open(ctx, options)
	if err == nil && d.Bounded {
		e.note(Warn, "retention", "the stream has a limit, at which orders get 503", "Lift it with `nats stream edit VOUCHERS`.")
	} else if err == nil {
		e.ok("retention", "events are kept on disk for good")
	}
	e.openedLog(ctx, log, err)
}

func (e *exam) natsSync(ctx context.Context, monitor string) {
	var varz struct {
		JetStream struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			} `json:"config"`
		} `json:"jetstream"`
	}
	if !strings.Contains(monitor, "://") {
		monitor = "http://" + monitor
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(strings.TrimRight(monitor, "/"), "/varz")+"/varz", nil)
	if err == nil {
		var response *http.Response
		if response, err = http.DefaultClient.Do(request); err == nil {
			defer response.Body.Close()
			if json.NewDecoder(response.Body).Decode(&varz) != nil || varz.JetStream.Config == nil {
				err = errors.New(monitor + " is not the monitoring port of a server with JetStream")
			}
		}
	}
	switch {
	case err != nil:
		e.note(Fail, "sync", err.Error(), "Set --nats-monitor to the server's http_port.")
	case varz.JetStream.Config.SyncAlways:
		e.ok("sync", "%s syncs every write", monitor)
	default:
		e.note(Fail, "sync", monitor+" does not sync every write, so a power cut can lose acknowledged orders", syncFix)
	}
}

const (
	createFix = "`voucherd serve` creates it; if there was one, restore it first with `voucherd log import`."
	// busyBacklog is more than a running projector falls behind in a sale.
	busyBacklog = 50_000
)

// openedLog takes the result of opening the log as `serve` would, on either broker.
func (e *exam) openedLog(ctx context.Context, log eventstore.Log, err error) {
	if errors.Is(err, eventstore.ErrUnsuitable) {
		e.note(Fail, "retention", err.Error(), "`voucherd serve` refuses to start until that is changed.")
		return
	} else if err != nil {
		e.note(Warn, "stream", err.Error(), createFix)
		return
	}
	defer log.Close()
	status, err := log.Status(ctx)
	if err = errors.Join(err, status.Usable()); err != nil {
		e.note(Fail, "stream", err.Error(), "Nothing is sold until the log can be used.")
		return
	}
	switch backlog, err := log.Backlog(ctx); {
	case err != nil:
		e.note(Unknown, "projector", err.Error(), "Look at the broker's consumer `projector`.")
	case backlog > busyBacklog:
		e.note(Warn, "projector", fmt.Sprintf("it is %d of %d records behind", backlog, status.Records), "Run an instance with the role projector, and read its log.")
	default:
		e.ok("projector", "it is %d of %d records behind", backlog, status.Records)
	}
}
