package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"voucherd/projector"
)

func (r *report) checkPostgres(ctx context.Context, url string) {
	store, err := projector.Open(url)
	if !r.reached(err, "--postgres") {
		return
	}
	defer store.Close()
	if !r.reached(store.Ping(ctx), "--postgres") {
		return
	}
	asked := time.Now()
	server, err := store.Server(ctx)
	if !r.reached(err, "--postgres") {
		return
	}
	answered := time.Now()
	r.checkVersion("Postgres", server.Version, 13, 0)
	if server.ReadOnly {
		r.note(Fail, "writable", "it takes no writes, as a standby does", "Set --postgres to the primary.")
	}
	r.checkPostgresRights(ctx, store)
	switch have, want, err := store.SchemaVersion(ctx); {
	case err != nil:
		r.note(Fail, "migrations", err.Error(), "Connect as the owner of the schema voucherd.")
	case have > want:
		r.note(Fail, "migrations", fmt.Sprintf("the schema has version %d, and this voucherd knows %d", have, want), "Upgrade voucherd.")
	case have < want:
		r.note(Warn, "migrations", fmt.Sprintf("the schema has version %d of %d", have, want), "`voucherd serve` migrates it when it starts.")
	default:
		r.ok("migrations", "the schema has the current version, %d", have)
	}
	if stalled, err := store.StalledIDs(ctx); err != nil {
		r.note(Unknown, "vouchers", err.Error(), "Run `voucherd reconcile`.")
	} else if len(stalled) > 0 {
		r.note(Fail, "vouchers", "the projector has stalled on "+strings.Join(stalled, ", "), "Run `voucherd reconcile`.")
	}
	r.checkClock(server.Clock, asked, answered, Warn, "it only times the projector's lease")
}

func (r *report) checkPostgresRights(ctx context.Context, store *projector.Store) {
	missing, err := store.MissingRights(ctx)
	if err != nil {
		r.note(Unknown, "rights", err.Error(), "Make sure that the user owns the schema voucherd and may create schemas.")
		return
	}
	var forServing, forReplay []projector.MissingRight
	for _, right := range missing {
		if right.OnlyForReplay {
			forReplay = append(forReplay, right)
		} else {
			forServing = append(forServing, right)
		}
	}
	r.noteMissingRights(Fail, "the projector", forServing)
	r.noteMissingRights(Warn, "`voucherd replay`", forReplay)
	if len(missing) == 0 {
		r.ok("rights", "the user may do all that the projector and a replay need")
	}
}

func (r *report) noteMissingRights(level Level, neededBy string, missing []projector.MissingRight) {
	if len(missing) == 0 {
		return
	}
	var rights, grants []string
	for _, right := range missing {
		rights = append(rights, right.Right)
		grants = append(grants, right.Grant+";")
	}
	r.note(level, "rights", neededBy+" needs what the user lacks: "+strings.Join(rights, "; "), "As a superuser, run: "+strings.Join(grants, " "))
}
