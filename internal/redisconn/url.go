package redisconn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

const sentinel, cluster = "sentinel", "cluster"

// No error here quotes the URL, which may hold a password.
var errMalformed = errors.New("the URL is malformed; characters such as / ? # % in a password must be percent-encoded")

// normalize rewrites a URL into go-redis's form. The topology is empty for a single server.
func normalize(text string) (address *url.URL, topology string, err error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "redis", text
	}
	scheme, topology, _ = strings.Cut(strings.ToLower(scheme), "+")
	address, query, err := parse(scheme, rest)
	if err != nil {
		return nil, "", err
	}
	switch {
	case topology == sentinel && !query.Has("master_name"):
		if err := moveSentinelParts(address, query); err != nil {
			return nil, "", err
		}
	case topology == "" && query.Has("master_name"):
		topology = sentinel
	case topology == "" && query.Has("addr"):
		topology = cluster
	case topology != "" && topology != sentinel && topology != cluster:
		return nil, "", fmt.Errorf("the scheme must be redis, redis+sentinel or redis+cluster, not %s+%s", scheme, topology)
	}
	if topology == cluster && strings.Trim(address.Path, "/0") != "" {
		return nil, "", errors.New("a cluster has only database 0")
	}
	for _, option := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		if query.Has(option) {
			return nil, "", fmt.Errorf("%s would read from replicas, which lag: remove it", option)
		}
	}
	addDefaultPorts(address, query, topology)
	address.RawQuery = query.Encode()
	return address, topology, nil
}

// parse takes what follows "://", and moves every host but the first into the query.
func parse(scheme, rest string) (*url.URL, url.Values, error) {
	authorityEnd := strings.IndexAny(rest+"/", "/?")
	hostsStart := strings.LastIndex(rest[:authorityEnd], "@") + 1
	hosts := strings.Split(rest[hostsStart:authorityEnd], ",")
	address, err := url.Parse(scheme + "://" + rest[:hostsStart] + strings.TrimSpace(hosts[0]) + rest[authorityEnd:])
	// A bare / ? or # ends a password early, and its remainder would be taken for something else.
	if err != nil || strings.Contains(rest, "#") || scheme != "unix" && strings.Contains(address.Path, "@") {
		return nil, nil, errMalformed
	}
	query, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, nil, errMalformed
	}
	for name, values := range query {
		mayHoldAt := strings.HasSuffix(name, "password") || strings.HasSuffix(name, "name") || strings.HasSuffix(name, "_file")
		if strings.Contains(name, "@") || !mayHoldAt && strings.Contains(values[0], "@") {
			return nil, nil, errMalformed
		}
	}
	for _, host := range hosts[1:] {
		query.Add("addr", strings.TrimSpace(host))
	}
	return address, query, nil
}

// addDefaultPorts does for every host what go-redis does for the first only, and knows Sentinel's port.
func addDefaultPorts(address *url.URL, query url.Values, topology string) {
	port := map[string]string{sentinel: "26379", cluster: "6379"}[topology]
	if port == "" {
		return
	}
	withPort := func(host string) string {
		if parsed := (url.URL{Host: host}); parsed.Port() == "" {
			return net.JoinHostPort(parsed.Hostname(), port)
		}
		return host
	}
	address.Host = withPort(address.Host)
	for i, host := range query["addr"] {
		query["addr"][i] = withPort(host)
	}
}

// moveSentinelParts gives the URL's credentials to the master; go-redis would send them to the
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
