package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"voucherd/eventstore/redisstream"
	"voucherd/internal/reconciler"
	"voucherd/internal/redisconn"
	"voucherd/redisscripts"
)

// redis connects and makes the checks that gate and log share. It returns nil if it cannot.
func (e *exam) redis(ctx context.Context, url, flag string) redisconn.Client {
	client, err := redisconn.Open(url)
	if !e.reached(err, flag) {
		return nil
	}
	if !e.reached(client.Ping(ctx).Err(), flag) {
		_ = client.Close()
		return nil
	}
	info, _ := redisconn.Info(ctx, client, "server") // Without it, the version is unknown.
	e.version("Redis", info["redis_version"], 6, 2)
	return client
}

func (e *exam) redisClock(ctx context.Context, node redisconn.Client, level Level, matters string) {
	asked := time.Now()
	if clock, err := node.Time(ctx).Result(); err == nil {
		e.clock(clock, asked, time.Now(), level, matters)
	} else {
		e.note(Unknown, "clock", err.Error(), "Let this user run TIME.")
	}
}

func (e *exam) redisMemory(ctx context.Context, node redisconn.Client, evicting Level, harm string) {
	const fix = "CONFIG SET maxmemory-policy noeviction, and the same in redis.conf."
	info, _ := redisconn.Info(ctx, node, "memory")
	switch policy := info["maxmemory_policy"]; policy {
	case "":
		e.note(Unknown, "eviction", "the server does not tell its maxmemory-policy", "Make sure that it is noeviction.")
	case "noeviction":
		e.ok("eviction", "maxmemory-policy is noeviction")
	default:
		e.note(evicting, "eviction", "with maxmemory-policy "+policy+" "+harm, fix)
	}
	used, _ := strconv.ParseFloat(info["used_memory"], 64)
	if limit, _ := strconv.ParseFloat(info["maxmemory"], 64); limit > 0 && used > 0.8*limit {
		e.note(Warn, "memory", fmt.Sprintf("it uses %s of its maxmemory of %s, at which orders get 503", info["used_memory_human"], info["maxmemory_human"]), "Raise maxmemory.")
	}
}

func (e *exam) gate(ctx context.Context, url string) {
	client := e.redis(ctx, url, "--redis")
	if client == nil {
		return
	}
	defer client.Close()
	gate := redisscripts.NewGate(client)
	if _, _, err := gate.ReserveIDs(ctx); err != nil {
		e.note(Fail, "scripts", err.Error(), "Name a master that has memory left, and a user who may run scripts on voucherd:* keys.")
	} else {
		e.ok("scripts", "it runs scripts that write")
	}
	nodes, err := redisconn.Masters(ctx, client)
	if !e.reached(err, "--redis") {
		return
	}
	for _, node := range nodes {
		e.redisMemory(ctx, node, Warn, "it may drop a gate in the middle of a sale; nothing is lost, but buyers wait for the reload")
		e.redisClock(ctx, node, Fail, "this clock opens and closes sales")
	}
	e.lastPass(ctx, gate)
}

func (e *exam) lastPass(ctx context.Context, gate *redisscripts.Gate) {
	var pass reconciler.Pass
	switch stored, err := gate.LastPass(ctx); {
	case err != nil || json.Unmarshal(stored, &pass) != nil:
		e.note(Unknown, "vouchers", "no reconcile pass is on record, so drift and halts are not known", "Run `voucherd reconcile`.")
	case pass.Halted+pass.Drifting > 0:
		e.note(Fail, "vouchers", fmt.Sprintf("the reconcile pass of %s found %d halted and %d drifting", pass.At, pass.Halted, pass.Drifting), "Run `voucherd reconcile`.")
	case time.Since(pass.At.UTC()) > 5*time.Minute:
		e.note(Warn, "vouchers", "the last reconcile pass was at "+pass.At.String(), "Run an instance with the role reconciler, or `voucherd reconcile`.")
	default:
		e.ok("vouchers", "the reconcile pass of %s ago found nothing wrong", time.Since(pass.At.UTC()).Round(time.Second))
	}
}

func (e *exam) redisLog(ctx context.Context, url, gateURL string) {
	client := e.redis(ctx, url, "--log-redis")
	if client == nil {
		return
	}
	defer client.Close()
	if gate, err := redisconn.Open(gateURL); err == nil {
		if redisconn.SameServer(ctx, gate, client) {
			e.note(Fail, "apart", "it is the gate's server, so flushing the gate would erase the log", "Give --log-redis a server of its own.")
		}
		_ = gate.Close()
	}
	node, err := redisconn.Node(ctx, client, "{voucherd}:events")
	if !e.reached(err, "--log-redis") {
		return
	}
	e.redisMemory(ctx, node, Fail, "it may evict events")
	const settings = "appendonly yes, appendfsync always and no-appendfsync-on-rewrite no"
	switch syncs, err := redisconn.SyncsEveryWrite(ctx, node); {
	case err != nil:
		e.note(Unknown, "sync", "CONFIG GET fails: "+err.Error(), "Make sure that it has "+settings+".")
	case syncs:
		e.ok("sync", "it syncs every write")
	default:
		e.note(Fail, "sync", "it does not sync every write, so a crash can lose acknowledged orders", "Set "+settings+".")
	}
	e.redisClock(ctx, node, Warn, "it only names positions")
	log, err := redisstream.Open(ctx, redisstream.Options{URL: url})
	e.openedLog(ctx, log, err)
}
