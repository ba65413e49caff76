package bench

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"voucherd/internal/testkit/rig"
)

var dropBuyers = flag.Int("drop-buyers", 500_000, "the buyers of the real drop, of whom one in 50 wins")

const repeats = "repeats"

func dropUnits() int { return max(*dropBuyers/50, 1) }

// measureDrop times a sale as browsers make it: each buyer has a connection and an RS256 token of their own.
func measureDrop(b *testing.B, f figures) {
	tokens := cachedTokens(b, *dropBuyers)
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, tokens.keySet) }))
	b.Cleanup(login.Close)
	d := newDeployment(b, rig.JetStream)
	i := d.Serve("--jwks-url", login.URL, "--jwt-issuer", tokenIssuer, "--jwt-audience", tokenAudience)
	createVouchers(i, 1, dropUnits())
	wantSignaturesChecked(b, i, tokens)

	buyers := &crowd{address: strings.TrimPrefix(i.URL, "http://"), tokens: tokens.byBuyer}
	syscall.Sync()
	started := time.Now()
	winners, err := buyers.rush(b.Context())
	took := time.Since(started)
	rig.Check(b, err)

	if len(winners) != dropUnits() {
		b.Fatalf("%d buyers won %d units", len(winners), dropUnits())
	}
	d.AwaitProjected("v1")
	var holders []string
	rig.Check(b, d.DB().Select(&holders, `SELECT user_id FROM voucherd.orders`))
	slices.Sort(holders)
	slices.Sort(winners)
	if !slices.Equal(holders, winners) {
		b.Fatalf("the %d orders in Postgres are not those of the %d winners", len(holders), len(winners))
	}
	f.add(b, "drop", seconds, took.Seconds())
	f.add(b, "drop", repeats, float64(buyers.repeats.Load()))
}

// wantSignaturesChecked orders with one buyer's claims and another's signature.
func wantSignaturesChecked(b *testing.B, i *rig.Instance, tokens signedTokens) {
	first, second := strings.Split(tokens.byBuyer[0], "."), strings.Split(tokens.byBuyer[1], ".")
	mismatched := strings.Join([]string{first[0], first[1], second[2]}, ".")
	rig.Retry(func() rig.Reply {
		return i.Do(rig.Request{Method: http.MethodPost, Path: "/v1/vouchers/v1/orders", Key: mismatched})
	}).Want(b, "unauthenticated")
}

// crowd is the buyers of the drop. wrk cannot send each request exactly once, and net/http's client
// would take much more of the cores that it shares with the service.
type crowd struct {
	address string
	tokens  []string
	repeats atomic.Int64
}

// rush returns the winners' user ids once every buyer has won or heard "sold out".
func (c *crowd) rush(ctx context.Context) (winners []string, err error) {
	won := make([]bool, len(c.tokens))
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range connections {
		group.Go(func() (err error) {
			var reply bytes.Buffer
			for ctx.Err() == nil {
				n := int(next.Add(1)) - 1
				if n >= len(c.tokens) {
					return nil
				}
				if won[n], err = c.buy(c.tokens[n], &reply); err != nil {
					return fmt.Errorf("%s: %w", buyerID(n), err)
				}
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	for n := range won {
		if won[n] {
			winners = append(winners, buyerID(n))
		}
	}
	return winners, err
}

// buy asks again after a 503 or a broken connection, as the API tells a client to.
func (c *crowd) buy(token string, reply *bytes.Buffer) (won bool, err error) {
	const tries, pause = 50, 100 * time.Millisecond
	has := func(text string) bool { return bytes.Contains(reply.Bytes(), []byte(text)) }
	for try := range tries {
		err = c.send(token, reply)
		switch {
		case err != nil, reply.Len() == 0, has("HTTP/1.1 503"):
			c.repeats.Add(1)
			time.Sleep(pause)
		case has("HTTP/1.1 201"):
			return true, nil
		case try > 0 && has(`"code":"already_ordered"`):
			return true, nil
		case has(`"code":"sold_out"`):
			return false, nil
		default:
			return false, fmt.Errorf("unexpected reply: %s", reply)
		}
	}
	if err != nil {
		return false, fmt.Errorf("the last of %d tries: %w", tries, err)
	}
	return false, fmt.Errorf("the last of %d tries got %q", tries, reply)
}

// send has the server close first. That leaves TIME_WAIT on its side, so the buyers do not run out of ports.
func (c *crowd) send(token string, reply *bytes.Buffer) error {
	const patience = 30 * time.Second
	reply.Reset()
	dialer := net.Dialer{Timeout: patience, KeepAlive: -1}
	conn, err := dialer.Dial("tcp", c.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	const head = "POST /v1/vouchers/v1/orders HTTP/1.1\r\nHost: bench\r\nConnection: close\r\nContent-Length: 0\r\nAuthorization: Bearer "
	if _, err := io.WriteString(conn, head+token+"\r\n\r\n"); err != nil {
		return err
	}
	_, err = reply.ReadFrom(conn)
	return err
}
