package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"voucherd/internal/timetext"
	"voucherd/redisscripts"
)

const (
	brokerJetStream, brokerRedis = "jetstream", "redis"

	defaultRedis    = "redis://127.0.0.1:6379"
	defaultNATS     = "nats://127.0.0.1:4222"
	defaultPostgres = "postgres://127.0.0.1:5432/voucherd"
)

// storeFlags get their defaults from the method complete, so that a dev folder can first fill in
// what is not given.
type storeFlags struct {
	Deployment   string   `group:"Stores" placeholder:"NAME" json:"deployment,omitempty" help:"Names these stores, such as production. A command with another name, or with none, then refuses them."`
	Redis        string   `group:"Stores" placeholder:"URL" json:"redis" help:"The gate: a redis://, redis+sentinel:// or redis+cluster:// URL. Default redis://127.0.0.1:6379."`
	Postgres     string   `group:"Stores" placeholder:"URL" json:"postgres" help:"The read model. Default postgres://127.0.0.1:5432/voucherd."`
	Broker       string   `group:"Stores" placeholder:"jetstream|redis" json:"broker" help:"What holds the log. Default jetstream."`
	NATS         string   `group:"Stores" placeholder:"URL[,URL…]" json:"nats" name:"nats" help:"The log's NATS servers. Default nats://127.0.0.1:4222."`
	NATSReplicas int      `group:"Stores" placeholder:"N" json:"-" name:"nats-replicas" default:"1" help:"Copies of the stream: 1 (default), or 3 or 5 on a cluster."`
	NATSCreds    string   `group:"Stores" placeholder:"FILE" json:"-" name:"nats-creds" help:"A NATS credentials file."`
	NATSCA       string   `group:"Stores" placeholder:"FILE" json:"-" name:"nats-ca" help:"The CA that signed the NATS servers' certificates."`
	NATSCert     string   `group:"Stores" placeholder:"FILE" json:"-" name:"nats-cert" help:"A client certificate for NATS."`
	NATSKey      string   `group:"Stores" placeholder:"FILE" json:"-" name:"nats-key" help:"The key of --nats-cert."`
	LogRedis     string   `group:"Stores" placeholder:"URL" json:"log_redis" help:"The log's Redis, required with --broker redis. Not the gate's server."`
	LockRedis    []string `group:"Stores" placeholder:"URL" json:"-" sep:" " help:"An independent Redis for locks; repeat it for several. Default: the gate's."`
	LockQuorum   string   `group:"Stores" placeholder:"majority|all" json:"-" enum:"majority,all" default:"majority" help:"How many of --lock-redis must grant a lock. Default majority."`
}

// fillFrom copies from other each address that f lacks.
func (f *storeFlags) fillFrom(other storeFlags) {
	for field, value := range map[*string]string{
		&f.Deployment: other.Deployment, &f.Redis: other.Redis, &f.Postgres: other.Postgres, &f.Broker: other.Broker, &f.NATS: other.NATS, &f.LogRedis: other.LogRedis,
	} {
		*field = cmp.Or(strings.TrimSpace(*field), value)
	}
}

func (f *storeFlags) complete() error {
	f.fillFrom(storeFlags{Redis: defaultRedis, Postgres: defaultPostgres, Broker: brokerJetStream, NATS: defaultNATS})
	f.Broker = strings.ToLower(f.Broker)
	switch {
	case f.Broker != brokerJetStream && f.Broker != brokerRedis:
		return fmt.Errorf("--broker must be %s or %s, not %q", brokerJetStream, brokerRedis, f.Broker)
	case f.Broker == brokerRedis && f.LogRedis == "":
		return errors.New("--broker redis needs --log-redis: a server apart from the gate's, with appendfsync always")
	case f.NATSReplicas < 1 || f.NATSReplicas > 5:
		return errors.New("--nats-replicas must be from 1 to 5")
	}
	for address := range strings.SplitSeq(f.NATS, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		if parsed, err := url.Parse(address); err != nil || strings.Contains(parsed.Path, "@") {
			return errors.New("--nats is malformed; characters such as / ? # % , in a password must be percent-encoded")
		}
	}
	return nil
}

// toolFlags are the stores of a command that works on a deployment.
type toolFlags struct {
	storeFlags
	Data string `group:"Stores" placeholder:"DIR" help:"Use the stores of the 'voucherd dev' that runs on this folder."`
}

func (f *toolFlags) complete() error {
	if f.Data != "" {
		running, err := readDevAddresses(f.Data)
		if err != nil {
			return err
		}
		f.fillFrom(running)
	}
	return f.storeFlags.complete()
}

type serviceFlags struct {
	callerFlags
	webhookFlags
	beaconFlags
	Listen         string       `placeholder:"ADDR" help:"Where to serve HTTP. Default 127.0.0.1:8080."`
	MaxConnections countFlag    `placeholder:"N" default:"32768" help:"The most HTTP connections at a time; fewer if open files are limited. Default 32768."`
	Timezone       zoneFlag     `placeholder:"ZONE" help:"Where a time without an offset is read, such as Asia/Shanghai. Without it such a time is refused."`
	RateLimit      rateFlag     `placeholder:"N/SPAN|off" default:"20/10s" help:"Orders and entries that one buyer may send for one voucher. Default 20/10s."`
	ReconcileEvery intervalFlag `placeholder:"SPAN|off" default:"10s" help:"How often the stores are compared. Default 10s."`
	CORSOrigin     []originFlag `placeholder:"ORIGIN" name:"cors-origin" help:"A site whose pages may call the API, such as https://shop.example; repeat it for several."`
}

// dropEmptyVariables makes an empty variable an unset one, as Compose files and .env files mean it.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "VOUCHERD_") {
			continue
		}
		value = strings.TrimRight(value, "\r\n")
		if value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	}
}

func lowerWithoutSpaces(text []byte) string {
	return strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
}

type countFlag int

func (c *countFlag) UnmarshalText(text []byte) error {
	count, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || count < 1 {
		return fmt.Errorf("%q must be a whole number, 1 or more", text)
	}
	*c = countFlag(count)
	return nil
}

type rateFlag redisscripts.Rate

func (r *rateFlag) UnmarshalText(text []byte) error {
	if lowerWithoutSpaces(text) == "off" {
		*r = rateFlag{}
		return nil
	}
	count, span, _ := strings.Cut(lowerWithoutSpaces(text), "/")
	if span == "s" || span == "m" || span == "h" {
		span = "1" + span
	}
	var countErr, spanErr error
	r.Requests, countErr = strconv.Atoi(count)
	r.Window, spanErr = time.ParseDuration(span)
	// The bounds keep the limiter's numbers within the 14 digits that Lua prints.
	if countErr != nil || spanErr != nil || r.Requests < 1 || r.Requests > 1_000_000 || r.Window < 10*time.Millisecond || r.Window > 24*time.Hour {
		return fmt.Errorf("%q must be off, or like 20/10s: 1 to 1000000 orders in 10ms to 24h", text)
	}
	return nil
}

// intervalFlag is zero for "off".
type intervalFlag time.Duration

func (i *intervalFlag) UnmarshalText(text []byte) error {
	span, err := time.ParseDuration(lowerWithoutSpaces(text))
	*i = intervalFlag(span)
	if lowerWithoutSpaces(text) != "off" && (err != nil || span < 10*time.Millisecond) {
		return fmt.Errorf("%q must be off, or a span of 10ms or more such as 10s", text)
	}
	return nil
}

type spanFlag time.Duration

func (s *spanFlag) UnmarshalText(text []byte) error {
	span, err := timetext.ParseSpan(string(text))
	if err != nil || span < time.Second {
		return fmt.Errorf("%q must be a span of 1s or more, such as 30m, 12h or 90d", text)
	}
	*s = spanFlag(span)
	return nil
}

type zoneFlag struct{ zone *time.Location }

func (z *zoneFlag) UnmarshalText(text []byte) (err error) {
	z.zone, err = timetext.ParseZone(string(text))
	return err
}

// timeFlagError names the flag whose time was refused, and says how to mend a missing offset.
func timeFlagError(flag string, err error) error {
	if errors.Is(err, timetext.ErrNoOffset) {
		return fmt.Errorf("%s: %w; add one such as +08:00 or Z, or set --timezone", flag, err)
	}
	return fmt.Errorf("%s: %w", flag, err)
}

type originFlag string

func (o *originFlag) UnmarshalText(text []byte) error {
	origin := strings.TrimSuffix(lowerWithoutSpaces(text), "/")
	parsed, err := url.Parse(origin)
	if origin != "*" && (err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host) {
		return fmt.Errorf("%q must be * or a scheme and a host, such as https://shop.example", text)
	}
	// Browsers leave the default port out.
	if strings.HasPrefix(origin, "https:") {
		origin = strings.TrimSuffix(origin, ":443")
	} else {
		origin = strings.TrimSuffix(origin, ":80")
	}
	*o = originFlag(origin)
	return nil
}
