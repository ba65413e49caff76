package testkit

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"voucherd/internal/devstack"
)

// These ports lie below the ephemeral ranges of Linux and macOS, so no outgoing
// connection takes one while its server is down.
const (
	firstPort = 20000
	portCount = 12000
)

// FreePort returns a loopback TCP port that stays this test's until it ends,
// also against other test binaries and while nothing listens on it.
func FreePort(t testing.TB) int {
	t.Helper()
	port, reservation, err := reservePort()
	check(t, err)
	t.Cleanup(func() { reservation.Close() })
	return port
}

// FreeAddress is a FreePort as host:port.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return fmt.Sprint("127.0.0.1:", FreePort(t))
}

// reservePort holds the UDP port of the same number as a lock: it is seen by
// every process and user, and a crash releases it.
func reservePort() (int, io.Closer, error) {
	const attempts = 1000
	var lastErr error
	for range attempts {
		port := firstPort + rand.IntN(portCount)
		reservation, err := net.ListenPacket("udp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			lastErr = err
			continue
		}
		if lastErr = devstack.CheckPortFree(port); lastErr == nil {
			return port, reservation, nil
		}
		reservation.Close()
	}
	return 0, nil, errors.Join(errors.New("found no free port"), lastErr)
}
