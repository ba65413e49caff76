package pgconn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
)

const (
	defaultPort           = "5432"
	defaultConnectTimeout = 3 * time.Second
)

var (
	// errMalformed stands in for the driver's messages that may quote a part of the password.
	errMalformed = errors.New("the URL or its port is malformed; it looks like postgres://user:password@host:5432/database, with the password percent-encoded")

	urlParts    = regexp.MustCompile(`^(postgres(?:ql)?://(?:[^/?]*@)?)([^/?]*)([^?]*)\??(.*)$`)
	hostAndPort = regexp.MustCompile(`^(?:\[(.*)\]|([^:]*))(?::(\d*))?$`)
)

// parse reads a connection string as psql does.
func parse(address string) (pq.Config, error) {
	address, err := moveHostsToQuery(strings.TrimSpace(address))
	if err != nil {
		return pq.Config{}, err
	}
	config, err := pq.NewConfig(address)
	if err != nil {
		return pq.Config{}, withoutSecrets(err)
	}
	if config.Runtime["ssl"] == "true" { // JDBC's word, which psql takes too.
		delete(config.Runtime, "ssl")
		config.SSLMode = cmp.Or(config.SSLMode, pq.SSLModeRequire)
	}
	config.SSLMode = cmp.Or(config.SSLMode, pq.SSLModePrefer)
	if config.ConnectTimeout <= 0 {
		config.ConnectTimeout = defaultConnectTimeout
	}
	if config.TargetSessionAttrs == pq.TargetSessionAttrsPreferStandby { // The driver would try a host that is down for good.
		config.TargetSessionAttrs = ""
	}
	if len(config.Multi) > 0 { // A standby is of no use to the projector.
		config.TargetSessionAttrs = cmp.Or(config.TargetSessionAttrs, pq.TargetSessionAttrsReadWrite)
	}
	// Without this, a statement and its parameters travel in two round trips. Between them PgBouncer may
	// change the server, and the parameters are then bound to another client's statement. Despite the
	// name, only a []byte is sent as binary, so pass text and JSON as a string.
	config.BinaryParameters = true
	return config, nil
}

func withoutSecrets(err error) error {
	message, namesParameter := strings.CutPrefix(err.Error(), "pq: ")
	// An unescaped slash makes the start of a password look like a port.
	if !namesParameter || strings.HasPrefix(message, `wrong value for "port"`) {
		return errMalformed
	}
	return errors.New(message)
}

// moveHostsToQuery rewrites a URL with several hosts, or with a percent-encoded socket folder. The
// driver understands those only as the parameters host and port.
func moveHostsToQuery(address string) (string, error) {
	parts := urlParts.FindStringSubmatch(address)
	if parts == nil || !strings.ContainsAny(parts[2], ",%") {
		return address, nil
	}
	schemeAndUser, hostList, path, rawQuery := parts[1], parts[2], parts[3], parts[4]
	var hosts, ports []string
	for entry := range strings.SplitSeq(hostList, ",") {
		match := hostAndPort.FindStringSubmatch(entry)
		if match == nil {
			return "", errMalformed
		}
		host, err := url.PathUnescape(match[1] + match[2])
		if err != nil {
			return "", errMalformed
		}
		hosts = append(hosts, host)
		ports = append(ports, cmp.Or(match[3], defaultPort))
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return "", errMalformed
	}
	// Of two values the first counts, so parameters that were given win, as with psql.
	query.Add("host", strings.Join(hosts, ","))
	query.Add("port", strings.Join(ports, ","))
	return schemeAndUser + path + "?" + query.Encode(), nil
}

// psql knows these parameters. The driver does not, and would send them to the server as settings.
var (
	// hints change nothing that a user relies on.
	hints = []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "sslcompression", "gsslib", "gssdelegation"}
	// safeguards have the values that demand nothing. Any other must not be passed over.
	safeguards = map[string][]string{
		"channel_binding": {"prefer", "disable"}, "gssencmode": {"prefer", "disable"}, "sslcertmode": {"allow"},
		"require_auth": nil, "requirepeer": nil, "sslcrl": nil, "sslcrldir": nil, "sslpassword": nil,
	}
)

// dropClientParameters removes what only psql knows, or names a demand that the driver cannot meet.
func dropClientParameters(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		harmless, isSafeguard := safeguards[name]
		switch {
		case strings.Contains(name, "://"): // The driver has read a URL as key=value, and would use its default host.
			return errors.New("the URL must begin with postgres:// or postgresql://")
		case slices.Contains(hints, name), slices.Contains(harmless, settings[name]):
			delete(settings, name)
		case len(harmless) > 0:
			return fmt.Errorf("the parameter %s is supported only as %s; sslmode=verify-full authenticates the server", name, strings.Join(harmless, " or "))
		case isSafeguard:
			return fmt.Errorf("the parameter %s is not supported; leave it out", name)
		}
	}
	return nil
}

// eachHost splits a config into one for each of its hosts.
func eachHost(config pq.Config) []pq.Config {
	others := config.Multi
	config.Multi = nil
	hosts := []pq.Config{config}
	for _, other := range others {
		config.Host, config.Hostaddr, config.Port = other.Host, other.Hostaddr, other.Port
		hosts = append(hosts, config)
	}
	return hosts
}
