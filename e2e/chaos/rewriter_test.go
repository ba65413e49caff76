package chaos

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"voucherd/internal/testkit/rig"
)

// replacement changes a text on its way to a store, to break the product where it has no switch.
// Both texts must be equally long, which keeps the protocol's lengths right.
type replacement struct{ text, blank string }

// detour returns an entry for detours, and the number of times that the text has been replaced.
func (r replacement) detour(t *testing.T) (func(address string) string, *atomic.Int64) {
	if len(r.text) != len(r.blank) {
		t.Fatalf("%q and %q differ in length", r.text, r.blank)
	}
	replaced := new(atomic.Int64)
	rewrite := func(request []byte) []byte {
		replaced.Add(int64(bytes.Count(request, []byte(r.text))))
		return bytes.ReplaceAll(request, []byte(r.text), []byte(r.blank))
	}
	return func(address string) string { return startRewriter(t, address, rewrite) }, replaced
}

// startRewriter forwards connections to a server, with each read from the client rewritten.
func startRewriter(t *testing.T, address string, rewrite func([]byte) []byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	var workers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		workers.Wait()
	})
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		workers.Go(func() {
			defer server.Close()
			_, _ = io.Copy(rewriter{server, rewrite}, client) // Either side may hang up.
		})
		_, _ = io.Copy(client, server)
	}
	workers.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			workers.Go(func() { forward(client) })
		}
	})
	return listener.Addr().String()
}

type rewriter struct {
	to      io.Writer
	rewrite func([]byte) []byte
}

func (r rewriter) Write(data []byte) (int, error) { return r.to.Write(r.rewrite(data)) }
