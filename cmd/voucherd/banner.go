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
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }

	line("\nvoucherd %s is selling. Ctrl-C stops it; its data stays in %s\n", buildVersion(), data)
	line("  API          %s", base)
	line("  Console      %s/console/#key=%s", base, url.QueryEscape(auth.AdminKey))
	if c.Broker == brokerRedis {
		line("  Log          %s", describeStore(c.LogRedis, stack.LogRedisURL, "Redis Streams, syncing every write"))
	} else {
		line("  Log          %s", describeStore(c.NATS, stack.NATSURL, "embedded NATS JetStream, syncing every write"))
	}
	line("  Gate         %s", describeStore(c.Redis, stack.RedisURL, stack.RedisKind))
	line("  Postgres     %s", describeStore(c.Postgres, stack.PostgresURL, stack.PostgresNote))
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
	line("  %s", c.viewLogCommand(stack))
	if stack.PSQL != "" && c.Postgres == stack.PostgresURL {
		line("  %s %s -c 'TABLE voucherd.orders'", quote(stack.PSQL), quote(stack.PostgresURL))
	}
	line("  %s reconcile --data %s\n", quote(ownPath()), quote(data))
	_, err = io.WriteString(out, b.String())
	return err
}

// describeStore shows a private server whole, with its note. Of a server that the user has named, it hides the password.
func describeStore(given, private, note string) string {
	switch {
	case given != private:
		return hideUserInfo(given)
	case note == "":
		return given
	default:
		return given + "  (" + note + ")"
	}
}

// viewLogCommand prints the events with the broker's own tool.
func (c *devCommand) viewLogCommand(stack *devstack.Stack) string {
	if c.Broker == brokerRedis {
		return "redis-cli -u " + quote(describeStore(c.LogRedis, stack.LogRedisURL, "")) + " XRANGE '{voucherd}:events' - +"
	}
	return "nats --server " + quote(describeStore(c.NATS, stack.NATSURL, "")) + " stream view VOUCHERS"
}

// ownPath is a path to this program that works from any folder.
func ownPath() string {
	if path, err := filepath.Abs(os.Args[0]); err == nil && strings.ContainsRune(os.Args[0], filepath.Separator) {
		return path
	}
	return os.Args[0]
}
