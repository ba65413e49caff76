package redisconn

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// describe says where a URL leads. It opens no client, since a Sentinel client hides its options.
func describe(text string) (string, error) {
	address, topology, err := normalize(text)
	if err != nil {
		return "", err
	}
	switch topology {
	case sentinel:
		o, err := redis.ParseFailoverURL(address.String())
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("sentinels %v as %s:%s, master %s as %s:%s db=%d tls=%t",
			o.SentinelAddrs, o.SentinelUsername, o.SentinelPassword, o.MasterName, o.Username, o.Password, o.DB, o.TLSConfig != nil), nil
	case cluster:
		o, err := redis.ParseClusterURL(address.String())
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("cluster %v as %s:%s tls=%t", o.Addrs, o.Username, o.Password, o.TLSConfig != nil), nil
	default:
		o, err := redis.ParseURL(address.String())
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s as %s:%s db=%d tls=%t", o.Addr, o.Username, o.Password, o.DB, o.TLSConfig != nil), nil
	}
}

func TestURLForms(t *testing.T) {
	for text, want := range map[string]string{
		"redis://a":                     "a:6379 as : db=0 tls=false",
		" a:7000\n":                     "a:7000 as : db=0 tls=false",
		"REDIS://u:p%2F%3F%23@a:7000/3": "a:7000 as u:p/?# db=3 tls=false",
		"rediss://:p,q@r@[::1]:7000":    "[::1]:7000 as :p,q@r db=0 tls=true",
		"unix:///run/redis.sock?db=2":   "/run/redis.sock as : db=2 tls=false",

		"redis+cluster://a":                  "cluster [a:6379] as : tls=false",
		"rediss+cluster://u:p@a:1, b,[::1]/": "cluster [a:1 b:6379 [::1]:6379] as u:p tls=true",
		"redis://a:1,b:2/0":                  "cluster [a:1 b:2] as : tls=false",
		"redis://a:1?addr=b:2":               "cluster [a:1 b:2] as : tls=false",

		"redis+sentinel://a,b/gate":                                         "sentinels [a:26379 b:26379] as :, master gate as : db=0 tls=false",
		"rediss+sentinel://u:p%26@a:1/gate/2":                               "sentinels [a:1] as :, master gate as u:p& db=2 tls=true",
		"redis+sentinel://a:1/gate?sentinel_username=s&sentinel_password=@": "sentinels [a:1] as s:@, master gate as : db=0 tls=false",
		"redis://s:t@a:1/2?master_name=gate&addr=b:2&password=p":            "sentinels [a:1 b:2] as s:t, master gate as :p db=2 tls=false",
	} {
		if got, err := describe(text); got != want {
			t.Errorf("%q leads to %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(notPEM, []byte("no certificate"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, reason := range map[string]string{
		"redis://:12/secret@a":                                 "percent-encoded",
		"redis://:12?secret@a":                                 "percent-encoded",
		"redis://:12?secret=x@a":                               "percent-encoded",
		"redis://:12#secret@a":                                 "percent-encoded",
		"redis://:secret%zz@a":                                 "percent-encoded",
		"redis+sentinel://a/gate?sentinel_password=secret%zz":  "percent-encoded",
		"http://:secret@a":                                     "scheme",
		"redis+ring://:secret@a":                               "redis+sentinel or redis+cluster",
		"redis+sentinel://:secret@a":                           "names the master",
		"redis+sentinel://:secret@a/gate?route_randomly=true":  "replicas",
		"redis+cluster://:secret@a?read_only=true":             "replicas",
		"redis+cluster://:secret@a/10":                         "only database 0",
		"redis://:secret@a?colour=red":                         "colour",
		"redis://:secret@a?ca_file=ca.pem":                     "rediss",
		"rediss://:secret@a?ca_file=" + notPEM:                 "no PEM certificate",
		"rediss://:secret@a?ca_file=" + notPEM + ".missing":    "no such file",
		"rediss://:secret@a?cert_file=" + notPEM + "&key_file": "cert_file and key_file",
	} {
		client, err := Open(text)
		if err == nil {
			client.Close()
		}
		if err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error about %q", text, err, reason)
		}
	}
}

func TestDefaultsYieldToTheURL(t *testing.T) {
	client, err := Open("rediss://a?pool_size=3")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	o := client.(*redis.Client).Options()
	if o.PoolSize != 3 || o.ReadTimeout != ioTimeout || o.MaxRetries != 0 || !o.ContextTimeoutEnabled || o.TLSConfig.ServerName != "a" {
		t.Errorf("got %+v", o)
	}
}

// At the driver's own pace, a master that hangs would be asked for a minute after its failover.
func TestAClusterIsLookedAtEverySecond(t *testing.T) {
	client, err := Open("redis+cluster://127.0.0.1:1")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if every := client.(*redis.ClusterClient).Options().ClusterStateReloadInterval; every != time.Second {
		t.Errorf("the cluster's layout is read every %s", every)
	}
}
