package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestSkippingTheWatchingReadLosesNoByte(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	entered, leave := make(chan struct{}), make(chan struct{})
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/slow" {
			close(entered)
			<-leave
		}
		_, _ = io.WriteString(w, r.URL.Path+string(body))
	})
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serveHTTP(ctx, newCappedListener(listener, 1, zerolog.Nop()), echo, zerolog.Nop()) }()

	conn, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST /slow HTTP/1.1\r\nHost: x\r\n\r\n")
	check(err)
	<-entered
	// The next requests arrive while the first is being handled, one of them with a body of one byte.
	_, err = io.WriteString(conn, "POST /next HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\n!GET /last HTTP/1.1\r\nHost: x\r\n\r\n")
	check(err)
	close(leave)
	replies := bufio.NewReader(conn)
	for _, want := range []string{"/slow", "/next!", "/last"} {
		reply, err := http.ReadResponse(replies, nil)
		check(err)
		body, err := io.ReadAll(reply.Body)
		if check(err); string(body) != want {
			t.Fatalf("got %q, want %q", body, want)
		}
		check(reply.Body.Close())
	}
	stop()
	check(<-served)
}

func TestAReadDeadlineHoldsWhetherSetBeforeOrDuringTheRead(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := newCappedListener(listener, 1, zerolog.Nop()).Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// A read that misses its deadline then ends with another error.
	defer time.AfterFunc(time.Minute, func() { _ = client.Close() }).Stop()

	buffer, expire := make([]byte, 8), func() { _ = conn.SetReadDeadline(time.Unix(1, 0)) }
	expire()
	if _, err := conn.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("set before the read: got %v", err)
	}
	_ = conn.SetReadDeadline(time.Now().Add(time.Hour))
	time.AfterFunc(50*time.Millisecond, expire)
	if _, err := conn.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("set during the read: got %v", err)
	}
	_ = conn.SetReadDeadline(time.Now().Add(time.Hour))
	_, _ = io.WriteString(client, "late")
	if n, err := conn.Read(buffer); err != nil || string(buffer[:n]) != "late" {
		t.Fatalf("after the deadline was put off: got %q, %v", buffer[:n], err)
	}
}

func TestRoughDeadlineIsNeverEarlyAndAtMostASecondLate(t *testing.T) {
	start := time.Now()
	after := func(milliseconds int) time.Time { return start.Add(time.Duration(milliseconds) * time.Millisecond) }
	var deadline roughDeadline
	var set []time.Time
	for _, wanted := range []time.Time{after(90_000), after(90_400), after(91_000), after(91_001), after(5000), {}, {}, after(5000)} {
		_ = deadline.moveTo(wanted, func(at time.Time) error {
			set = append(set, at)
			return nil
		})
	}
	if want := []time.Time{after(91_000), after(92_001), after(6000), {}, after(6000)}; !slices.Equal(set, want) {
		t.Errorf("the socket got the deadlines %v, want %v", set, want)
	}
}
