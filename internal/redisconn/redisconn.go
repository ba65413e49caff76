// Package redisconn turns a URL into a Redis client with the settings that voucherd relies on.
package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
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
	secure, err := takeTLS(address)
	if err != nil {
		return nil, err
	}
	quiet := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch topology {
	case "sentinel":
		o, err := redis.ParseFailoverURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig, o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = secure(o.TLSConfig, false), true, noRetries, 1
		setDefaults(&o.ReadTimeout, &o.DialTimeout, &o.PoolSize)
		return redis.NewFailoverClient(o), nil
	case "cluster":
		o, err := redis.ParseClusterURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig, o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = secure(o.TLSConfig, false), true, noRetries, 1
		o.MaintNotificationsConfig = quiet
		setDefaults(&o.ReadTimeout, &o.DialTimeout, &o.PoolSize)
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(address.String())
		if err != nil {
			return nil, err
		}
		o.TLSConfig, o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = secure(o.TLSConfig, true), true, noRetries, 1
		o.MaintNotificationsConfig = quiet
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

// normalize rewrites a URL into go-redis's form. Its errors leave the URL out, for the password.
func normalize(text string) (address *url.URL, topology string, err error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "redis", text
	}
	scheme, topology, _ = strings.Cut(strings.ToLower(scheme), "+")
	authorityEnd := strings.IndexAny(rest+"/", "/?")
	hostsStart := strings.LastIndex(rest[:authorityEnd], "@") + 1
	hosts := strings.Split(rest[hostsStart:authorityEnd], ",")
	address, err = url.Parse(scheme + "://" + rest[:hostsStart] + strings.TrimSpace(hosts[0]) + rest[authorityEnd:])
	if err != nil || scheme != "unix" && strings.Contains(address.Path, "@") {
		return nil, "", errors.New("the URL is malformed; characters such as / ? # % in a password must be percent-encoded")
	}
	query := address.Query()
	for _, host := range hosts[1:] {
		query.Add("addr", strings.TrimSpace(host))
	}
	switch {
	case topology == "sentinel" && !query.Has("master_name"):
		if err := moveSentinelParts(address, query); err != nil {
			return nil, "", err
		}
	case topology == "" && query.Has("master_name"):
		topology = "sentinel"
	case topology == "" && query.Has("addr"):
		topology = "cluster"
	case topology != "" && topology != "sentinel" && topology != "cluster":
		return nil, "", fmt.Errorf("the scheme must be redis, redis+sentinel or redis+cluster, not %s+%s", scheme, topology)
	}
	address.RawQuery = query.Encode()
	return address, topology, nil
}

// moveSentinelParts gives the URL's credentials to the master; go-redis would show them to the
// Sentinels.
func moveSentinelParts(address *url.URL, query url.Values) error {
	master, database, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	if master == "" {
		return errors.New("a Sentinel URL names the master: redis+sentinel://host:26379/master-name")
	}
	query.Set("master_name", master)
	address.Path = "/" + database
	password, _ := address.User.Password()
	query.Set("username", address.User.Username())
	query.Set("password", password)
	address.User = url.UserPassword(query.Get("sentinel_username"), query.Get("sentinel_password"))
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	return nil
}

// takeTLS removes ca_file, cert_file and key_file from the URL, and returns what applies them.
func takeTLS(address *url.URL) (func(config *tls.Config, oneHost bool) *tls.Config, error) {
	query := address.Query()
	caFile, certFile, keyFile := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	if caFile+certFile+keyFile != "" && address.Scheme != "rediss" {
		return nil, errors.New("ca_file, cert_file and key_file need the scheme rediss")
	}
	for _, name := range []string{"ca_file", "cert_file", "key_file"} {
		query.Del(name)
	}
	address.RawQuery = query.Encode()

	var roots *x509.CertPool
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
		}
	}
	var certificates []tls.Certificate
	if certFile != "" || keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		certificates = append(certificates, certificate)
	}
	return func(config *tls.Config, oneHost bool) *tls.Config {
		if config != nil {
			config.RootCAs, config.Certificates = roots, certificates
			if !oneHost {
				config.ServerName = "" // Each node is then verified under its own name.
			}
		}
		return config
	}, nil
}

// Node returns the server that holds a key, for commands such as INFO that name none.
func Node(ctx context.Context, client Client, key string) (Client, error) {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, key)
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

// SameServer says whether the two clients are known to share a server.
func SameServer(ctx context.Context, a, b Client) bool {
	var ids [2]string
	for i, client := range []Client{a, b} {
		if node, err := Node(ctx, client, "any key"); err == nil {
			info, _ := Info(ctx, node, "server")
			ids[i] = info["run_id"]
		}
	}
	return ids[0] != "" && ids[0] == ids[1]
}
