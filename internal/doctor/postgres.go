package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"voucherd/projector"
)

func (e *exam) postgres(ctx context.Context, url string) {
	store, err := projector.Open(url)
	if !e.reached(err, "--postgres") {
		return
	}
	defer store.Close()
	if !e.reached(store.Ping(ctx), "--postgres") {
		return
	}
	asked := time.Now()
	server, err := store.Server(ctx)
	if !e.reached(err, "--postgres") {
		return
	}
	answered := time.Now()
	e.version("Postgres", server.Version, 13, 0)
	if server.ReadOnly {
		e.note(Fail, "writable", "it takes no writes, as a standby does", "Set --postgres to the primary.")
	}
	switch have, want, err := store.SchemaVersion(ctx); {
	case err != nil:
		e.note(Fail, "migrations", err.Error(), "Connect as the owner of the schema voucherd.")
	case have > want:
		e.note(Fail, "migrations", fmt.Sprintf("the schema has version %d, and this voucherd knows %d", have, want), "Upgrade voucherd.")
	case have < want:
		e.note(Warn, "migrations", fmt.Sprintf("the schema has version %d of %d", have, want), "`voucherd serve` migrates it when it starts.")
	default:
		e.ok("migrations", "the schema has the current version, %d", have)
	}
	if stalled, err := store.StalledIDs(ctx); err != nil {
		e.note(Unknown, "vouchers", err.Error(), "Run `voucherd reconcile`.")
	} else if len(stalled) > 0 {
		e.note(Fail, "vouchers", "the projector has stalled on "+strings.Join(stalled, ", "), "Run `voucherd reconcile`.")
	}
	e.clock(server.Clock, asked, answered, Warn, "it only times the projector's lease")
}
