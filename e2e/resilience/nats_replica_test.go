package resilience_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"voucherd/eventstore"
	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// replicated is a deployment on three NATS nodes.
type replicated struct {
	*rig.Deployment
	t     *testing.T
	nodes map[string]*devstack.Server
}

func newReplicated(t *testing.T) *replicated {
	t.Helper()
	nodes, urls := startNATSCluster(t)
	d := &rig.Deployment{T: t, Broker: rig.JetStream, LogURL: urls, RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t), Dir: t.TempDir()}
	return &replicated{Deployment: d, t: t, nodes: nodes}
}

func (r *replicated) leader() string { return awaitReplicas(r.t, r.JetStream()) }

func (r *replicated) follower() string {
	if r.leader() == "node0" {
		return "node1"
	}
	return "node0"
}

// elect is `nats stream cluster step-down VOUCHERS --preferred NODE`.
func (r *replicated) elect(node string) {
	js := r.JetStream()
	testkit.Eventually(r.t, node+" to lead", func() bool {
		if awaitReplicas(r.t, js) == node {
			return true
		}
		_, _ = js.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN.VOUCHERS", fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, node), 2*time.Second)
		return false
	})
}

func (r *replicated) streamFolder(node string) string {
	return filepath.Join(r.nodes[node].Dir(), "jetstream", "$G", "streams", "VOUCHERS")
}

func (r *replicated) whileStopped(node string, work func()) {
	rig.Check(r.t, r.nodes[node].Stop())
	work()
	rig.Check(r.t, r.nodes[node].Start(r.t.Context()))
	r.leader()
}

func (r *replicated) damage(node string, change func(block []byte) []byte) {
	r.whileStopped(node, func() {
		path := filepath.Join(r.streamFolder(node), "msgs", "1.blk")
		block, err := os.ReadFile(path)
		rig.Check(r.t, err)
		rig.Check(r.t, os.WriteFile(path, change(block), 0o600))
	})
}

func cutShort(block []byte) []byte { return block[:len(block)/2] }

func flipABit(block []byte) []byte {
	half := len(block) / 2
	block[half+strings.Index(string(block[half:]), "buyer-")] ^= 1
	return block
}

func positionsRead(ctx context.Context, log eventstore.Log, voucherID string) (positions []uint64, err error) {
	for record, err := range log.Read(ctx, voucherID, eventstore.Position{}) {
		if err != nil {
			return nil, err
		}
		if record.IsEvent() {
			positions = append(positions, record.Position.Major)
		}
	}
	return positions, nil
}

// positionsFollowed follows as the projector does, up to a position.
func positionsFollowed(ctx context.Context, log eventstore.Log, end uint64) (positions []uint64, err error) {
	for at := (eventstore.Position{}); at.Major < end; {
		feed, err := log.(eventstore.Consumers).FollowAs(ctx, "test", at)
		if err != nil {
			return nil, err
		}
		for err == nil && at.Major < end {
			var records []eventstore.Record
			records, err = feed.Next(ctx, 1000)
			for i := range records {
				at = records[i].Position
				if records[i].IsEvent() {
					positions = append(positions, at.Major)
				}
			}
		}
		feed.Close()
		if err != nil && !errors.Is(err, eventstore.ErrGap) {
			return nil, err
		}
	}
	return positions, nil
}

// readEveryWay returns the errors of the reads that failed. The others must give the positions of the only voucher.
func (r *replicated) readEveryWay(voucherID string, want []uint64) (failures []error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	var log eventstore.Log
	testkit.Eventually(r.t, "the log to open", func() bool {
		var err error
		log, err = r.OpenLog()
		return err == nil
	})
	defer log.Close()
	for way, read := range map[string]func() ([]uint64, error){
		"one voucher":   func() ([]uint64, error) { return positionsRead(ctx, log, voucherID) },
		"the whole log": func() ([]uint64, error) { return positionsRead(ctx, log, "") },
		"the feed":      func() ([]uint64, error) { return positionsFollowed(ctx, log, want[len(want)-1]) },
	} {
		if got, err := read(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", way, err))
		} else if !slices.Equal(got, want) {
			r.t.Fatalf("a read of %s gave %d events of %d, and no error", way, len(got), len(want))
		}
	}
	return failures
}

func (r *replicated) awaitWholeReads(voucherID string, want []uint64) {
	r.t.Helper()
	var failures []error
	defer func() {
		if len(failures) > 0 {
			r.t.Log(failures)
		}
	}()
	testkit.Eventually(r.t, "every read to work", func() bool {
		failures = r.readEveryWay(voucherID, want)
		return len(failures) == 0
	})
}

func upTo(last int) (positions []uint64) {
	for position := range uint64(last) {
		positions = append(positions, position+1)
	}
	return positions
}

func TestADamagedReplicaFalsifiesNoRead(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name   string
		change func([]byte) []byte
		// counted says that the replica knows how many messages it has lost.
		counted bool
	}{{"cut short", cutShort, true}, {"a flipped bit", flipABit, false}} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := newReplicated(t)
			instance := r.Serve("--nats-replicas", "3")
			s := newSale(t, instance.Client, "sale", ampleStock)
			s.sell(40)
			damaged, sound := r.follower(), r.leader()
			r.damage(damaged, test.change)
			s.sell(10)
			whole := upTo(1 + s.sold())

			for range 4 { // A reader lands on the damaged follower one time in three.
				r.awaitWholeReads("sale", whole)
			}
			if test.counted {
				// Until the restarted follower has caught up, doctor can only say that it is behind.
				testkit.Eventually(t, "doctor to fail, and name the damaged replica", func() bool {
					result := r.Run("doctor")
					return result.Exit == 1 && strings.Contains(result.Stdout, "damaged, with fewer messages than another: "+damaged)
				})
			}

			r.elect(damaged)
			testkit.Eventually(t, "a read to name the damaged leader", func() bool {
				failure := errors.Join(r.readEveryWay("sale", whole)...)
				return errors.Is(failure, eventstore.ErrDamagedReplica) && strings.Contains(failure.Error(), "the replica on "+damaged)
			})
			r.FlushGate()
			if reply := instance.Voucher("sale"); reply.Outcome() != "200" && !reply.Undecided() {
				t.Fatalf("a reload under the damaged leader gave %s", reply)
			}
			if advice := r.Run("reconcile").String(); strings.Contains(advice, "--accept-log") {
				t.Errorf("nothing is lost, and reconcile says:\n%s", advice)
			}

			// The runbook's drill.
			r.elect(sound)
			r.whileStopped(damaged, func() { rig.Check(t, os.RemoveAll(filepath.Join(r.nodes[damaged].Dir(), "jetstream"))) })
			testkit.Eventually(t, "doctor to pass", func() bool { return r.Run("doctor").Exit == 0 })
			r.elect(damaged)
			r.awaitWholeReads("sale", whole)
			s.sell(1)
			s.verify(r.Deployment)
		})
	}
}

func TestMessagesDeletedOnPurposeAreNotTakenForDamage(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	instance := r.Serve("--nats-replicas", "3")
	s := newSale(t, instance.Client, "sale", ampleStock)
	var deleted []uint64
	for range 3 { // The last one is the end of the log.
		s.sell(6)
		position := r.Publish("sale", []byte("not an event"))
		r.RemoveMessage(position)
		sequence, err := strconv.ParseUint(position, 10, 64)
		rig.Check(t, err)
		deleted = append(deleted, sequence)
	}
	whole := slices.DeleteFunc(upTo(1+s.sold()+len(deleted)), func(position uint64) bool { return slices.Contains(deleted, position) })
	r.awaitWholeReads("sale", whole)
	r.MustRun(0, "log", "verify")

	rig.Check(t, r.nodes[r.follower()].Stop()) // Two of three are enough to confirm them.
	r.awaitWholeReads("sale", whole)
	r.FlushGate()
	s.sell(1)
	s.verify(r.Deployment)
}
