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
