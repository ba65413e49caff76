package jetstream_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
	"voucherd/eventstore/internal/conformance"
	"voucherd/eventstore/jetstream"
	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestConformance(t *testing.T) { conformance.Run(t, startBroker) }

func checker(t *testing.T) func(error) {
	return func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

func startBroker(t *testing.T) conformance.Broker { return brokerOn(t, testkit.NATSProcess(t)) }

func brokerOn(t *testing.T, server *devstack.Server) conformance.Broker {
	check := checker(t)
	conn, err := nats.Connect(server.URL())
	check(err)
	t.Cleanup(conn.Close)
	js, err := natsjs.New(conn)
	check(err)
	return conformance.Broker{
		Open: func() eventstore.Log {
			log, err := jetstream.Open(t.Context(), jetstream.Options{URL: server.URL(), Create: true})
			check(err)
			t.Cleanup(func() { check(log.Close()) })
			return log
		},
		Publish: func(voucherID string, data []byte) {
			_, err := js.Publish(t.Context(), "vouchers."+voucherID+".ordered", data)
			check(err)
		},
		Remove: func(position eventstore.Position) {
			stream, err := js.Stream(t.Context(), "VOUCHERS")
			check(err)
			check(stream.DeleteMsg(t.Context(), position.Major))
		},
		DeleteConsumer: func() { check(js.DeleteConsumer(t.Context(), "VOUCHERS", "projector")) },
		Steal: func() {
			if _, err := conn.Request("$JS.API.CONSUMER.MSG.NEXT.VOUCHERS.projector", nil, time.Minute); err != nil {
				t.Error(err)
			}
		},
		Crash: func() {
			check(server.Kill())
			check(server.Start(t.Context()))
		},
		Trim: func() {
			stream, err := js.Stream(t.Context(), "VOUCHERS")
			check(err)
			check(stream.Purge(t.Context()))
		},
		Freeze: func() {
			check(server.Freeze())
			t.Cleanup(func() { check(server.Thaw()) })
		},
		Obstruct: func(voucherID string) {
			stream, err := js.Stream(t.Context(), "VOUCHERS")
			check(err)
			info, err := stream.Info(t.Context(), natsjs.WithSubjectFilter("vouchers."+voucherID+".ordered"))
			check(err)
			config := info.Config
			config.DiscardNewPerSubject, config.MaxMsgsPerSubject = true, int64(info.State.Subjects["vouchers."+voucherID+".ordered"])
			_, err = js.UpdateStream(t.Context(), config)
			check(err)
		},
		Erase: func() { check(js.DeleteStream(t.Context(), "VOUCHERS")) },
	}
}

func TestAnEventOnAnotherVouchersSubjectIsForeign(t *testing.T) {
	broker := startBroker(t)
	log := broker.Open()
	broker.Publish("b", []byte(`{"format":1,"type":"VoucherOrdered","voucher_id":"a","version":2,"remaining":1,`+
		`"at":"2026-12-25T02:00:00Z","command_id":"7","order_id":"7","user_id":"u"}`))
	if head, err := log.Head(t.Context(), "b"); err != nil || head.IsEvent() || head.Foreign == nil {
		t.Fatalf("got %+v, %v", head, err)
	}
}

func TestAReadFailsAtALastMessageThatTheServerCannotRead(t *testing.T) {
	server := testkit.NATSProcess(t)
	broker := brokerOn(t, server)
	broker.Open()
	broker.Publish("a", []byte("the first"))
	broker.Publish("a", []byte("the last"))
	check := checker(t)
	check(server.Stop())
	path := filepath.Join(server.Dir(), "jetstream", "$G", "streams", "VOUCHERS", "msgs", "1.blk")
	block, err := os.ReadFile(path)
	check(err)
	check(os.WriteFile(path, bytes.Replace(block, []byte("last"), []byte("lost"), 1), 0o600))
	check(server.Start(t.Context()))

	for _, err = range broker.Open().Read(t.Context(), "", eventstore.Position{}) {
		continue
	}
	if err == nil || !strings.Contains(err.Error(), "cannot read its messages from 2 on") {
		t.Fatalf("the read ended with %v", err)
	}
}
