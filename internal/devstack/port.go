package devstack

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
)

// CheckPortFree returns an error unless a server could listen on this loopback port.
func CheckPortFree(port int) error {
	_, err := tryPort(port)
	return err
}

// tryPort binds a port, any free one for 0, and lets go of it. Forks wait
// meanwhile: a child would inherit the socket and hold the port until its exec.
func tryPort(port int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(socket)
	// As the servers do, so that connections in TIME_WAIT do not count.
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, fmt.Errorf("bind %s: %w", loopbackAddr(port), err)
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		return 0, err
	}
	return bound.(*syscall.SockaddrInet4).Port, nil
}

// expectLine sends request to addr and wants the first line that comes back to
// start with one of the prefixes.
func expectLine(ctx context.Context, addr, request string, prefixes ...string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return err
	}
	for _, prefix := range prefixes {
		if strings.HasPrefix(line, prefix) {
			return nil
		}
	}
	return fmt.Errorf("%s answered %q", addr, strings.TrimSpace(line))
}
