package resilience_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// withFileLimit runs voucherd under a hard limit on open files.
func withFileLimit(t *testing.T, d *rig.Deployment, files int) *rig.Deployment {
	script := filepath.Join(t.TempDir(), "voucherd")
	text := fmt.Sprintf("#!/bin/sh\nulimit -n %d\nexec '%s' \"$@\"\n", files, testkit.Binary(t))
	rig.Check(t, os.WriteFile(script, []byte(text), 0o700))
	return d.WithBinary(script)
}

const probeRequest = "GET /healthz HTTP/1.1\r\nHost: voucherd\r\n\r\n"

func connect(t *testing.T, instance *rig.Instance) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addrOf(instance))
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestACrowdOfIdleConnectionsLocksOutNeitherStoresNorCallers(t *testing.T) {
	const files = 256
	d := rig.New(t, rig.JetStream)
	// Before Parallel: a process that another test forks would keep the script open for writing.
	limited := withFileLimit(t, d, files)
	t.Parallel()
	instance := limited.Serve()
	s := newSale(t, instance.Client, "sale", 10)
	s.sell(1)

	for range 2 * files {
		_, err := io.WriteString(connect(t, instance), probeRequest)
		rig.Check(t, err)
	}
	rig.Check(t, d.Gate.Kill())
	rig.Check(t, d.Gate.Start(t.Context()))

	// A new connection gives up after 30 seconds, and the crowd could stay for 90.
	newcomer := rig.NewClient(t, instance.URL)
	newcomer.Do(rig.Request{Path: "/healthz"}).Want(t, "200")
	s.sell(1)
	s.verify(d)
	instance.AwaitLogs(t, "every HTTP connection is taken", `"max_connections":128`)
}

func TestConnectionsThatAreNeverIdleTakeTurnsWithNewOnes(t *testing.T) {
	t.Parallel()
	const places = 4
	instance := rig.New(t, rig.JetStream).Serve("--max-connections", fmt.Sprint(places))
	instance.HTTP.CloseIdleConnections()

	var polling sync.WaitGroup
	var askedToLeave atomic.Int64
	t.Cleanup(polling.Wait)
	for range places {
		conn := connect(t, instance)
		polling.Go(func() {
			for replies := bufio.NewReader(conn); ; time.Sleep(10 * time.Millisecond) {
				_, _ = io.WriteString(conn, probeRequest) // If it fails, so does the read.
				reply, err := http.ReadResponse(replies, nil)
				if err != nil || reply.Body.Close() != nil {
					return
				}
				if reply.Close {
					askedToLeave.Add(1)
				}
			}
		})
	}
	testkit.Eventually(t, "a poller to make room for a newcomer", func() bool {
		rig.NewClient(t, instance.URL).Do(rig.Request{Path: "/healthz"}).Want(t, "200")
		return askedToLeave.Load() > 0
	})
}
