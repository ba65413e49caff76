package testkit_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"voucherd/internal/testkit"
)

// counter is a bare connection to a Redis, without a client's retries.
type counter struct {
	net.Conn
	t       *testing.T
	replies *bufio.Reader
}

func dialCounter(t *testing.T, addr string) *counter {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &counter{Conn: conn, t: t, replies: bufio.NewReader(conn)}
}

func (c *counter) send(amount int) { fmt.Fprintf(c, "INCRBY n %d\r\n", amount) }

// receive returns the next reply, or "closed".
func (c *counter) receive() string {
	c.t.Helper()
	line, err := c.replies.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("neither a reply nor a close")
	}
	if err != nil {
		return "closed"
	}
	return strings.Trim(line, ":\r\n")
}

func (c *counter) add(amount int) string {
	c.t.Helper()
	c.send(amount)
	return c.receive()
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %s, want %s", what, got, want)
	}
}

func proxiedCounter(t *testing.T) (proxy *testkit.Proxy, proxied, direct *counter) {
	t.Helper()
	addr := testkit.Redis(t).Addr()
	proxy = testkit.NewProxy(t, addr)
	proxied = dialCounter(t, proxy.Addr())
	expect(t, "an undisturbed request", proxied.add(0), "0")
	return proxy, proxied, dialCounter(t, addr)
}

func TestProxyRefusesAndCuts(t *testing.T) {
	t.Parallel()
	proxy, open, _ := proxiedCounter(t)
	proxy.Refuse(true)
	expect(t, "a refused connection", dialCounter(t, proxy.Addr()).add(1), "closed")
	expect(t, "an open connection", open.add(1), "1")
	proxy.Cut()
	expect(t, "a cut connection", open.add(1), "closed")
	proxy.Refuse(false)
	expect(t, "a new connection", dialCounter(t, proxy.Addr()).add(1), "2")
}

func TestProxyDelays(t *testing.T) {
	t.Parallel()
	const delay = 100 * time.Millisecond
	proxy, proxied, _ := proxiedCounter(t)
	proxy.Delay(delay)
	began := time.Now()
	expect(t, "a delayed request", proxied.add(1), "1")
	if took := time.Since(began); took < delay {
		t.Errorf("the reply came after %s", took)
	}
}

func TestProxyLosesReplies(t *testing.T) {
	t.Parallel()
	proxy, proxied, direct := proxiedCounter(t)
	proxy.LoseReplies(true)
	fmt.Fprint(proxied, "INCR n\r\nQUIT\r\n")
	expect(t, "all that came back", proxied.receive(), "closed")
	expect(t, "the count", direct.add(0), "1")
}

func TestProxyLosesOneMatchingReply(t *testing.T) {
	t.Parallel()
	proxy, proxied, _ := proxiedCounter(t)
	proxy.LoseNextReply(func(request []byte) bool { return bytes.Contains(request, []byte("10")) })
	expect(t, "another request", proxied.add(1), "1")
	expect(t, "the match", proxied.add(10), "closed")
	expect(t, "its repeat", dialCounter(t, proxy.Addr()).add(10), "21")
}

func TestProxyHookRunsBeforeForwarding(t *testing.T) {
	t.Parallel()
	proxy, proxied, direct := proxiedCounter(t)
	seen, proceed := make(chan string, 1), make(chan struct{})
	hold := func(data []byte) {
		seen <- strings.TrimSpace(string(data))
		select {
		case <-proceed:
		case <-t.Context().Done():
		}
	}
	proxy.OnRequest(hold)

	proxied.send(1)
	expect(t, "the request hook", <-seen, "INCRBY n 1")
	expect(t, "the count while the request is held", direct.add(0), "0")
	proceed <- struct{}{}
	expect(t, "the reply", proxied.receive(), "1")
}
