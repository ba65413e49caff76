// Package redisconn turns a URL into a Redis client with the settings that voucherd relies on.
package redisconn

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	ioTimeout   = 3 * time.Second
	dialTimeout = time.Second
	poolSize    = 32
	// The driver looks for a cluster's new master only after certain errors. One that hangs causes
	// none of them, so the driver also has to look on a timer.
	clusterRefresh = time.Second
	// noRetries leaves resending to the callers, who know what is safe to run twice.
	noRetries = -1
)

// The driver would print each failed dial to stderr. Callers report the same failures once.
func init() { logging.Disable() }

// Client is a single server, the master behind Sentinels, or a cluster.
type Client = redis.UniversalClient

// Open does not connect yet. It takes
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host1:26379,host2:26379/master-name/0
//	redis+cluster://user:password@host1:6379,host2:6379
//
// with rediss in place of redis for TLS, and go-redis's own forms with master_name and addr.
func Open(text string) (Client, error) {
	address, topology, err := normalize(text)
	if err != nil {
		return nil, err
	}
	applyTLS, err := takeTLS(address)
	if err != nil {
		return nil, err
	}
	noNotifications := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch topology {
	case sentinel:
		o, err := redis.ParseFailoverURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig = applyTLS(o.TLSConfig, false)
		o.ContextTimeoutEnabled = true
		o.MaxRetries, o.DialerRetries = noRetries, 1
		setDefaults(&o.ReadTimeout, &o.DialTimeout, &o.PoolSize)
		return redis.NewFailoverClient(o), nil
	case cluster:
		o, err := redis.ParseClusterURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig = applyTLS(o.TLSConfig, false)
		o.ContextTimeoutEnabled = true
		o.MaxRetries, o.DialerRetries = noRetries, 1
		o.MaintNotificationsConfig = noNotifications
		o.ClusterStateReloadInterval = cmp.Or(o.ClusterStateReloadInterval, clusterRefresh)
		setDefaults(&o.ReadTimeout, &o.DialTimeout, &o.PoolSize)
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig = applyTLS(o.TLSConfig, true)
		o.ContextTimeoutEnabled = true
		o.MaxRetries, o.DialerRetries = noRetries, 1
		o.MaintNotificationsConfig = noNotifications
		setDefaults(&o.ReadTimeout, &o.DialTimeout, &o.PoolSize)
		return redis.NewClient(o), nil
	}
}

func setDefaults(read, dial *time.Duration, pool *int) {
	if *read == 0 {
		*read = ioTimeout
	}
	if *dial == 0 {
		*dial = dialTimeout
	}
	if *pool == 0 {
		*pool = poolSize
	}
}

// Node returns the server that holds a key, for commands such as INFO that name none.
func Node(ctx context.Context, client Client, key string) (Client, error) {
	if nodes, ok := client.(*redis.ClusterClient); ok {
		return nodes.MasterForKey(ctx, key)
	}
	return client, nil
}

// Info returns the fields of one INFO section.
func Info(ctx context.Context, node Client, section string) (map[string]string, error) {
	text, err := node.Info(ctx, section).Result()
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, err
}

// CompareServers says whether the two clients share a server, and fails if it cannot tell.
func CompareServers(ctx context.Context, a, b Client) (same bool, err error) {
	idOfA, errOfA := runID(ctx, a)
	idOfB, errOfB := runID(ctx, b)
	err = cmp.Or(errOfA, errOfB)
	return err == nil && idOfA == idOfB, err
}

func runID(ctx context.Context, client Client) (string, error) {
	node, err := Node(ctx, client, "any key")
	if err != nil {
		return "", err
	}
	info, err := Info(ctx, node, "server")
	if err == nil && info["run_id"] == "" {
		err = errors.New("INFO does not tell the server's run_id")
	}
	return info["run_id"], err
}
