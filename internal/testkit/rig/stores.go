package rig

import (
	"context"
	"strconv"

	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq" // The driver behind DB.
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/jetstream"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
)

// Redis connects to a Redis until the test ends.
func (d *Deployment) Redis(url string) redis.UniversalClient {
	d.T.Helper()
	client, err := redisconn.Open(url)
	Check(d.T, err)
	d.T.Cleanup(func() { _ = client.Close() })
	return client
}

// FlushGate is FLUSHALL on the gate.
func (d *Deployment) FlushGate() {
	d.T.Helper()
	client, err := redisconn.Open(d.RedisURL)
	Check(d.T, err)
	defer client.Close()
	Check(d.T, client.FlushAll(context.Background()).Err())
}

// DB connects to Postgres until the test ends.
func (d *Deployment) DB() *sqlx.DB {
	d.T.Helper()
	db, err := sqlx.Open("postgres", d.PostgresURL)
	Check(d.T, err)
	db.SetMaxOpenConns(2)
	d.T.Cleanup(func() { _ = db.Close() })
	return db
}

// JetStream connects to the log's NATS until the test ends.
func (d *Deployment) JetStream() natsjs.JetStream {
	d.T.Helper()
	conn, err := nats.Connect(d.LogURL)
	Check(d.T, err)
	d.T.Cleanup(conn.Close)
	js, err := natsjs.New(conn)
	Check(d.T, err)
	return js
}

// OpenLog opens the log through the product's adapter. The caller closes it.
func (d *Deployment) OpenLog() (eventstore.Log, error) {
	if d.Broker == RedisStreams {
		return redisstream.Open(context.Background(), redisstream.Options{URL: d.LogURL, PassUnreadable: true})
	}
	return jetstream.Open(context.Background(), jetstream.Options{URL: d.LogURL, PassUnreadable: true})
}

// Events returns a voucher's events as the log has them, or with an empty id all events.
func (d *Deployment) Events(voucherID string) []domain.Event {
	d.T.Helper()
	log, err := d.OpenLog()
	Check(d.T, err)
	defer log.Close()
	var events []domain.Event
	for record, err := range log.Read(context.Background(), voucherID, eventstore.Position{}) {
		Check(d.T, err)
		if record.IsEvent() {
			events = append(events, record.Event)
		}
	}
	return events
}

// Publish adds a message to the log by hand, as the broker's own tool would, and returns its position.
func (d *Deployment) Publish(voucherID string, data []byte) string {
	d.T.Helper()
	if d.Broker == RedisStreams {
		id, err := d.Redis(d.LogURL).XAdd(context.Background(), &redis.XAddArgs{Stream: "{voucherd}:events", Values: []string{"event", string(data)}}).Result()
		Check(d.T, err)
		return id
	}
	ack, err := d.JetStream().Publish(context.Background(), "vouchers."+voucherID+".ordered", data)
	Check(d.T, err)
	return strconv.FormatUint(ack.Sequence, 10)
}

// AwaitProjected waits until Postgres has every event that the log has of a voucher now.
func (d *Deployment) AwaitProjected(voucherID string) {
	d.T.Helper()
	var latest int64
	for _, event := range d.Events(voucherID) {
		latest = max(latest, event.Version)
	}
	db := d.DB()
	defer db.Close()
	testkit.Eventually(d.T, "Postgres to have version "+strconv.FormatInt(latest, 10)+" of "+voucherID, func() bool {
		var version int64
		return db.Get(&version, `SELECT version FROM voucherd.vouchers WHERE id = $1`, voucherID) == nil && version >= latest
	})
}

// GateKey names a part of a voucher's gate, as docs/architecture.md lists them.
func GateKey(voucherID, part string) string { return "voucherd:{" + voucherID + "}:2:" + part }
