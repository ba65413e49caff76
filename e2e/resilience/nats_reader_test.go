package resilience_test

import (
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// A limit on consumers stands in for a cluster that places a reader on a node which it has just lost.
func TestAReadOutlastsAReaderThatCannotBeMade(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	ctx := t.Context()
	stream, err := d.JetStream().CreateStream(ctx, natsjs.StreamConfig{
		Name: "VOUCHERS", Subjects: []string{"vouchers.>", "voucherd.>"}, AllowAtomicPublish: true, MaxConsumers: 1,
	})
	rig.Check(t, err)
	_, err = stream.CreateConsumer(ctx, natsjs.ConsumerConfig{Durable: "another"})
	rig.Check(t, err)
	appendToLog(d, pastSale("sale", 49)...)
	log, err := d.OpenLog()
	rig.Check(t, err)
	defer log.Close()

	if _, err := positionsRead(ctx, log, "sale"); err == nil {
		t.Error("a read that can never make a reader does not say so")
	}
	var read int64
	for record, err := range log.Read(ctx, "sale", eventstore.Position{}) {
		rig.Check(t, err)
		if read++; record.Event.Version != read {
			t.Fatalf("got version %d, want %d", record.Event.Version, read)
		}
		if read == 6 { // The first try at a reader has failed by now.
			rig.Check(t, stream.DeleteConsumer(ctx, "another"))
		}
	}
	if read != 50 {
		t.Errorf("got %d events of 50", read)
	}
}
