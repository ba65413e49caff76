package redisstream_test

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"voucherd/eventstore"
	"voucherd/eventstore/internal/conformance"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/testkit"
)

const stream = "{voucherd}:events"

func TestMain(m *testing.M) { testkit.Main(m) }

func TestConformance(t *testing.T) { conformance.Run(t, startBroker) }

func startBroker(t *testing.T) conformance.Broker {
	server := testkit.LogRedis(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { check(client.Close()) })
	return conformance.Broker{
		Open: func() eventstore.Log {
			log, err := redisstream.Open(t.Context(), redisstream.Options{URL: server.URL(), Create: true, Warn: func(message string) { t.Error(message) }})
			check(err)
			t.Cleanup(func() { check(log.Close()) })
			return log
		},
		Publish: func(_ string, data []byte) {
			check(client.XAdd(t.Context(), &redis.XAddArgs{Stream: stream, Values: []string{"event", string(data)}}).Err())
		},
		Remove:         func(position eventstore.Position) { check(client.XDel(t.Context(), stream, position.String()).Err()) },
		DeleteConsumer: func() { check(client.XGroupDestroy(t.Context(), stream, "projector").Err()) },
		Steal: func() {
			read := &redis.XReadGroupArgs{Group: "projector", Consumer: "thief", Streams: []string{stream, ">"}, Count: 1, Block: time.Minute}
			if err := client.XReadGroup(t.Context(), read).Err(); err != nil && !errors.Is(err, redis.Nil) {
				t.Error(err)
			}
		},
		Crash: func() {
			check(server.Kill())
			check(server.Start(t.Context()))
		},
		Trim: func() { check(client.XTrimMaxLen(t.Context(), stream, 0).Err()) },
		Freeze: func() {
			check(server.Freeze())
			t.Cleanup(func() { check(server.Thaw()) })
		},
		Obstruct: func(voucherID string) {
			check(client.Set(t.Context(), "{voucherd}:index:"+voucherID, "a string", 0).Err())
		},
		Erase: func() { check(client.FlushAll(t.Context()).Err()) },
	}
}
