package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"voucherd/eventstore/redisstream"
	"voucherd/internal/reconciler"
	"voucherd/internal/redisconn"
	"voucherd/redisscripts"
)

// connectRedis also makes the checks that gate and log share. It returns nil if it cannot connect.
func (r *report) connectRedis(ctx context.Context, url, flag string) redisconn.Client {
	client, err := redisconn.Open(url)
	if !r.reached(err, flag) {
		return nil
	}
	if !r.reached(client.Ping(ctx).Err(), flag) {
		_ = client.Close()
		return nil
	}
	info, _ := redisconn.Info(ctx, client, "server") // Without it, the version is unknown.
	r.checkVersion("Redis", info["redis_version"], 6, 2)
	return client
}

func (r *report) checkRedisClock(ctx context.Context, node redisconn.Client, level Level, effect string) {
	asked := time.Now()
	if clock, err := node.Time(ctx).Result(); err == nil {
		r.checkClock(clock, asked, time.Now(), level, effect)
	} else {
		r.note(Unknown, "clock", err.Error(), "Let this user run TIME.")
	}
}

func (r *report) checkRedisMemory(ctx context.Context, node redisconn.Client, evictionLevel Level, evictionEffect string) {
	const fix = "CONFIG SET maxmemory-policy noeviction, and the same in redis.conf."
	info, _ := redisconn.Info(ctx, node, "memory")
	switch policy := info["maxmemory_policy"]; policy {
	case "":
		r.note(Unknown, "eviction", "the server does not tell its maxmemory-policy", "Make sure that it is noeviction.")
	case "noeviction":
		r.ok("eviction", "maxmemory-policy is noeviction")
	default:
		r.note(evictionLevel, "eviction", "with maxmemory-policy "+policy+" "+evictionEffect, fix)
	}
	used, _ := strconv.ParseFloat(info["used_memory"], 64)
	if limit, _ := strconv.ParseFloat(info["maxmemory"], 64); limit > 0 && used > 0.8*limit {
		r.note(Warn, "memory", fmt.Sprintf("it uses %s of its maxmemory of %s, at which orders get 503 unless the gate has idle vouchers to drop", info["used_memory_human"], info["maxmemory_human"]), "Raise maxmemory.")
	}
}

func (r *report) checkGate(ctx context.Context, url string) {
	client := r.connectRedis(ctx, url, "--redis")
	if client == nil {
		return
	}
	defer client.Close()
	gate := redisscripts.NewGate(client)
	r.checkGateScripts(ctx, gate)
	r.checkGateCommands(ctx, gate)
	nodes, err := redisconn.Masters(ctx, client)
	if !r.reached(err, "--redis") {
		return
	}
	for _, node := range nodes {
		r.checkRedisMemory(ctx, node, Warn, "it may drop a gate in the middle of a sale; nothing is lost, but buyers wait for the reload")
		r.checkRedisClock(ctx, node, Fail, "this clock opens and closes sales, and a minute from an instance's it decides nothing")
		r.checkLazyExpiry(ctx, node)
	}
	r.checkLastPass(ctx, gate)
}

func (r *report) checkGateScripts(ctx context.Context, gate *redisscripts.Gate) {
	switch _, _, err := gate.ReserveIDs(ctx); {
	case errors.As(err, new(*redisscripts.ClockError)):
		r.note(Fail, "scripts", err.Error(), "Set the clock that is wrong, and run NTP on both machines.")
	case err != nil:
		r.note(Fail, "scripts", err.Error(), "Name a master that has memory left, and a user who may run scripts on voucherd:* keys.")
	default:
		r.ok("scripts", "it runs scripts that write")
	}
}

func (r *report) checkGateCommands(ctx context.Context, gate *redisscripts.Gate) {
	switch denied, err := gate.DeniedCommands(ctx); {
	case err != nil:
		r.note(Unknown, "commands", err.Error(), "Run `voucherd doctor` again.")
	case len(denied) > 0:
		grant := "+" + strings.ToLower(strings.Join(denied, " +"))
		r.note(Fail, "commands", "this user may not run "+strings.Join(denied, ", "), "ACL SETUSER NAME ~voucherd:* "+grant)
	default:
		r.ok("commands", "this user may run all that a sale needs")
	}
}

func (r *report) checkLazyExpiry(ctx context.Context, node redisconn.Client) {
	const setting = "lazyfree-lazy-expire"
	config, _ := node.ConfigGet(ctx, setting).Result()
	switch config[setting] {
	case "":
		r.note(Unknown, "expiry", "the server does not tell its "+setting, "Make sure that it is yes.")
	case "yes":
		r.ok("expiry", "%s is yes", setting)
	default:
		r.note(Warn, "expiry", "without "+setting+", every sale waits while Redis frees a large voucher that has expired",
			"CONFIG SET "+setting+" yes, and the same in redis.conf.")
	}
}

func (r *report) checkLastPass(ctx context.Context, gate *redisscripts.Gate) {
	var pass reconciler.Pass
	switch stored, err := gate.LastPass(ctx); {
	case err != nil || json.Unmarshal(stored, &pass) != nil:
		r.note(Unknown, "vouchers", "no reconcile pass is on record, so drift and halts are not known", "Run `voucherd reconcile`.")
	case pass.Halted+pass.Drifting > 0:
		r.note(Fail, "vouchers", fmt.Sprintf("the reconcile pass of %s found %d halted and %d drifting", pass.At, pass.Halted, pass.Drifting), "Run `voucherd reconcile`.")
	case time.Since(pass.At.UTC()) > 5*time.Minute:
		r.note(Warn, "vouchers", "the last reconcile pass was at "+pass.At.String(), "Run an instance with the role reconciler, or `voucherd reconcile`.")
	default:
		r.ok("vouchers", "the reconcile pass of %s ago found nothing wrong", time.Since(pass.At.UTC()).Round(time.Second))
	}
}

func (r *report) checkRedisLog(ctx context.Context, url, gateURL string) {
	client := r.connectRedis(ctx, url, "--log-redis")
	if client == nil {
		return
	}
	defer client.Close()
	if gate, err := redisconn.Open(gateURL); err == nil {
		switch same, err := redisconn.CompareServers(ctx, gate, client); {
		case err != nil:
			r.note(Warn, "apart", "it cannot be told from the gate's server: "+err.Error(), "Let both users run INFO, or make sure that the log has a server of its own.")
		case same:
			r.note(Fail, "apart", "it is the gate's server, so flushing the gate would erase the log", "Give --log-redis a server of its own.")
		}
		_ = gate.Close()
	}
	node, err := redisconn.Node(ctx, client, "{voucherd}:events")
	if !r.reached(err, "--log-redis") {
		return
	}
	r.checkRedisMemory(ctx, node, Fail, "it may evict events")
	const settings = "appendonly yes, appendfsync always and no-appendfsync-on-rewrite no"
	switch syncs, err := redisconn.SyncsEveryWrite(ctx, node); {
	case err != nil:
		r.note(Unknown, "sync", "CONFIG GET fails: "+err.Error(), "Make sure that it has "+settings+".")
	case syncs:
		r.ok("sync", "it syncs every write")
	default:
		r.note(Fail, "sync", "it does not sync every write, so a crash can lose acknowledged orders", "Set "+settings+".")
	}
	r.checkRedisClock(ctx, node, Warn, "it only names positions")
	log, err := redisstream.Open(ctx, redisstream.Options{URL: url})
	r.checkOpenedLog(ctx, log, err)
}
