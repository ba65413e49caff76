package main

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"voucherd/internal/devstack"
)

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_./:@%+=,-]+$`)

// quote makes a word safe to paste into a POSIX shell.
func quote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// reachable turns a listener's address into one that a client on this machine can dial.
func reachable(address net.Addr) string {
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return address.String()
}

func (c *devCommand) printBanner(out io.Writer, stack *devstack.Stack, address net.Addr) error {
	base, auth := "http://"+reachable(address), c.auth()
	data, err := filepath.Abs(c.Data)
	if err != nil {
		return err
	}
	// describe shows a private server whole, and hides the password of one that the user has named.
	describe := func(given, private, note string) string {
		if given != private {
			return hideUserInfo(given)
		}
		if note == "" {
			return given
		}
		return given + "  (" + note + ")"
	}
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }

	line("\nvoucherd %s is selling. Ctrl-C stops it; its data stays in %s\n", buildVersion(), data)
	line("  API          %s", base)
	line("  Console      %s/console/#key=%s", base, url.QueryEscape(auth.AdminKey))
	inspect := "nats --server " + quote(describe(c.NATS, stack.NATSURL, "")) + " stream view VOUCHERS"
	if c.Broker == brokerRedis {
		line("  Log          %s", describe(c.LogRedis, stack.LogRedisURL, "Redis Streams, syncing every write"))
		inspect = "redis-cli -u " + quote(describe(c.LogRedis, stack.LogRedisURL, "")) + " XRANGE '{voucherd}:events' - +"
	} else {
		line("  Log          %s", describe(c.NATS, stack.NATSURL, "embedded NATS JetStream, syncing every write"))
	}
	line("  Gate         %s", describe(c.Redis, stack.RedisURL, stack.RedisKind))
	line("  Postgres     %s", describe(c.Postgres, stack.PostgresURL, stack.PostgresNote))
	line("  Admin key    %s", auth.AdminKey)
	line("  Service key  %s", auth.ServiceKey)
	line("  JWT secret   %s", auth.JWTSecret)
	line("  Staff secret %s", auth.StaffSecret)

	service := quote("Authorization: Bearer " + auth.ServiceKey)
	line("\nLook at the demo voucher, order one for alice, and find her order in Postgres:\n")
	line("  curl %s", quote(base+"/v1/vouchers/"+demoVoucher))
	line("  curl -X POST -H %s -H 'X-User-ID: alice' %s", service, quote(base+"/v1/vouchers/"+demoVoucher+"/orders"))
	line("  curl -H %s %s", service, quote(base+"/v1/orders?user_id=alice"))
	line("\nLook behind it:\n")
	line("  %s", inspect)
	if stack.PSQL != "" && c.Postgres == stack.PostgresURL {
		line("  %s %s -c 'TABLE voucherd.orders'", quote(stack.PSQL), quote(stack.PostgresURL))
	}
	line("  %s reconcile --data %s\n", quote(ownPath()), quote(data))
	_, err = io.WriteString(out, b.String())
	return err
}

// ownPath is a path to this program that works from any folder.
func ownPath() string {
	if path, err := filepath.Abs(os.Args[0]); err == nil && strings.ContainsRune(os.Args[0], filepath.Separator) {
		return path
	}
	return os.Args[0]
}
