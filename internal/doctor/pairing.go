package doctor

import (
	"context"
	"errors"
	"strings"

	"voucherd/eventstore"
	"voucherd/internal/pairing"
	"voucherd/internal/redisconn"
	"voucherd/projector"
	"voucherd/redisscripts"
)

// checkPairing judges the stores as `serve` would, and stamps nothing.
func (r *report) checkPairing(ctx context.Context, config Config) {
	found, err := examinePairing(ctx, config)
	if refusal, refused := errors.AsType[*pairing.Refusal](err); refused {
		r.note(Fail, "pairing", refusal.Problem, refusal.Fix)
		return
	}
	const again = "Mend the other findings, and run `voucherd doctor` again."
	switch {
	case err != nil:
		r.note(Unknown, "pairing", "cannot tell whether the stores belong together: "+err.Error(), again)
		return
	case !found.WithPostgres:
		r.note(Unknown, "pairing", "the log and the gate can be used together, and Postgres does not answer", again)
	case len(found.Unpaired) > 0:
		r.ok("pairing", "the stores can be used together, and the next start stamps %s", strings.Join(found.Unpaired, ", "))
	default:
		r.ok("pairing", "the log, the gate and Postgres belong together")
	}
	r.checkName(found.Name, config.Deployment)
}

func (r *report) checkName(stamped, given string) {
	switch {
	case stamped != "":
		r.ok("name", "the deployment is named %s", stamped)
	case given != "":
		r.note(Warn, "name", "the stores have no name yet", "Start `voucherd serve` with --deployment "+given+".")
	default:
		r.note(Warn, "name", "the deployment has no name, so a new one that is given its log by mistake would sell its stock",
			"Give every command --deployment NAME, such as production, or set VOUCHERD_DEPLOYMENT.")
	}
}

func examinePairing(ctx context.Context, config Config) (pairing.Report, error) {
	gate, err := redisconn.Open(config.RedisURL)
	if err != nil {
		return pairing.Report{}, err
	}
	defer gate.Close()
	postgres, err := projector.Open(config.PostgresURL)
	if err != nil {
		return pairing.Report{}, err
	}
	defer postgres.Close()
	stores := pairing.Config{Name: config.Deployment, Address: config.LogAddress, Gate: redisscripts.NewGate(gate).Pairing(), Postgres: postgres.Pairing()}
	log, err := config.OpenLog(ctx)
	if errors.Is(err, eventstore.ErrMissing) {
		return pairing.Check(ctx, stores, nil)
	}
	if err != nil {
		return pairing.Report{}, err
	}
	defer log.Close()
	return pairing.Check(ctx, stores, log)
}
