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

// The product has no switch for this, so the condition is blanked on its way to the log's server.
// Each replacement is as long as what it replaces, which keeps the protocol's lengths right.
var conditions = map[string]struct{ text, blank string }{
	rig.JetStream:    {"Nats-Expected-Last-Subject-Sequence", "Void-Expected-Last-Subject-Sequence"},
	rig.RedisStreams: {"return { 'conflict' }", "--[[ no condition ]] "},
}

func TestSuiteFailsWithoutTheAppendCondition(t *testing.T) {
	for broker, condition := range conditions {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			var blanked atomic.Int64
			w := newWorld(t, broker, func(address string) string {
				return startRewriter(t, address, func(request []byte) []byte {
					blanked.Add(int64(bytes.Count(request, []byte(condition.text))))
					return bytes.ReplaceAll(request, []byte(condition.text), []byte(condition.blank))
				})
			})
			// Only a gate that is behind the log needs the condition.
			found := newRun(w, 1, []fault{rewindGate}).execute()
			if blanked.Load() == 0 {
				t.Fatalf("%q never went to the log: has the condition changed its form?", condition.text)
			}
			if !found.has(brokenLog) {
				t.Fatalf("the suite did not report a broken log, but %s", found)
			}
			t.Log(found)
		})
	}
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
