package resilience_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// limitedNATS is a deployment whose server has these lines in the limits of its jetstream block.
func limitedNATS(t *testing.T, limits string) *rig.Deployment {
	t.Helper()
	d := rig.New(t, rig.JetStream)
	path := filepath.Join(d.Log.Dir(), "nats.conf")
	config, err := os.ReadFile(path)
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(path, bytes.Replace(config, []byte("jetstream {"), []byte("jetstream {\nlimits { "+limits+" }"), 1), 0o600))
	rig.Check(t, d.Log.Stop())
	rig.Check(t, d.Log.Start(t.Context()))
	return d
}

// documentedRights are those of docs/deployment.md.
var documentedRights = []string{
	"vouchers.>", "voucherd.>", "$JS.API.STREAM.*.VOUCHERS", "$JS.API.STREAM.MSG.GET.VOUCHERS",
	"$JS.API.CONSUMER.*.VOUCHERS.>", "$JS.API.CONSUMER.MSG.NEXT.VOUCHERS.*", "$JS.ACK.>",
}

// natsWithUsers has a user for each entry, with the documented rights less what the entry denies.
// A client without a name may do anything.
func natsWithUsers(t *testing.T, denied map[string]string) (d *rig.Deployment, urlOf func(user string) string) {
	t.Helper()
	users := []string{`{user: admin, password: secret}`}
	for user, subject := range denied {
		users = append(users, fmt.Sprintf(`{user: %s, password: secret, permissions: {subscribe: "_INBOX.>", publish: {allow: ["%s"], deny: [%q]}}}`,
			user, strings.Join(documentedRights, `", "`), subject))
	}
	server := testkit.NATSProcess(t, "authorization { users: ["+strings.Join(users, ", ")+"] }", "no_auth_user: admin")
	d = &rig.Deployment{T: t, Broker: rig.JetStream, Log: server, LogURL: server.URL(), RedisURL: testkit.Redis(t).URL(), PostgresURL: testkit.Database(t)}
	return d, func(user string) string { return "nats://" + user + ":secret@" + server.Addr() }
}

func as(d *rig.Deployment, url string) *rig.Deployment {
	other := *d
	other.LogURL = url
	return &other
}

func lastSequence(t *testing.T, d *rig.Deployment) uint64 {
	t.Helper()
	stream, err := d.JetStream().Stream(t.Context(), "VOUCHERS")
	rig.Check(t, err)
	return stream.CachedInfo().State.LastSeq
}

func TestDoctorNamesEachMissingRightAndStoresNothing(t *testing.T) {
	t.Parallel()
	denied := map[string]string{"enough": "anything.else"}
	for i, right := range documentedRights {
		if right != "$JS.API.STREAM.*.VOUCHERS" { // Without it, doctor waits for its whole timeout.
			denied[fmt.Sprint("user", i)] = right
		}
	}
	d, urlOf := natsWithUsers(t, denied)
	instance := as(d, urlOf("enough")).Serve()
	s := newSale(t, instance.Client, "sale", ampleStock)
	s.sell(10)
	d.FlushGate()
	s.sell(1)
	s.verify(as(d, urlOf("enough")))
	instance.Stop()

	for user, right := range denied {
		if user == "enough" {
			rig.Mentions(t, as(d, urlOf(user)).MustRun(0, "doctor").Stdout, "the user may do all that a sale needs")
		} else {
			rig.Mentions(t, as(d, urlOf(user)).MustRun(1, "doctor").Stdout, "may not publish to ", right)
		}
	}
	if last := lastSequence(t, d); last != uint64(1+s.sold()) {
		t.Errorf("the stream ends at %d, after %d events", last, 1+s.sold())
	}
}

func TestAUserWhoMayNotWriteBarriersIsWarnedAndSellsAfterAnOutage(t *testing.T) {
	t.Parallel()
	d, urlOf := natsWithUsers(t, map[string]string{"shop": "voucherd.>"})
	instance := as(d, urlOf("shop")).Serve()
	rig.Mentions(t, instance.Logs(), "may not publish to voucherd.>")
	s := newSale(t, instance.Client, "sale", ampleStock)
	stop := s.crowd(s.insist)
	s.awaitMore(20)
	rig.Check(t, d.Log.Freeze())
	awaitUnready(t, s.client, theLog)
	rig.Check(t, d.Log.Thaw())
	s.awaitMore(20)
	stop()
	s.verify(d)
}

func TestLimitsOnConsumersStopNeitherProjectorNorReload(t *testing.T) {
	t.Parallel()
	d := limitedNATS(t, "max_ack_pending: 10, max_request_batch: 10")
	worker := d.Serve("--roles", "projector")
	worker.Stop()
	s := newSale(t, d.Serve("--roles", "api").Client, "sale", ampleStock)
	s.sell(50)
	worker.Start()
	d.FlushGate()
	s.sell(1)
	s.verify(d)
	d.MustRun(0, "doctor")

	// A read falls back on single gets, so only the server's own count shows that pulls work.
	consumer, err := d.JetStream().Consumer(t.Context(), "VOUCHERS", "projector")
	rig.Check(t, err)
	if delivered := consumer.CachedInfo().Delivered.Consumer; delivered < 50 {
		t.Errorf("the projector's consumer has delivered %d messages", delivered)
	}
}

func TestALimitOnBatchesIsNamed(t *testing.T) {
	t.Parallel()
	d := limitedNATS(t, "batch { max_msgs: 100 }")
	rig.Mentions(t, d.Serve().Logs(), "limit on a batch", "max_msgs: 1000")
	rig.Mentions(t, d.MustRun(1, "doctor").Stdout, "limit on a batch", "max_msgs: 1000")
	if last := lastSequence(t, d); last != 0 {
		t.Errorf("the tries have stored %d messages", last)
	}
}

// sellPastARefusedVoucher wants every first try at one voucher to win, while buyers keep asking for another.
func sellPastARefusedVoucher(t *testing.T, instance *rig.Instance, refused, other *sale, cause string) (waitingBuyer string) {
	t.Helper()
	waitingBuyer = refused.nextBuyer()
	stop := other.crowd(other.order)
	wantUnavailable(t, "an order that the log refuses", func() rig.Reply { return refused.order(waitingBuyer) })
	other.awaitMore(20)
	stop()
	instance.AwaitLogs(t, cause)
	if logs := instance.Logs(); strings.Contains(logs, "commands get 503") {
		t.Errorf("the log as a whole was taken for down:\n%s", logs)
	}
	return waitingBuyer
}

func TestAVoucherAtItsSubjectsLimitStopsNoOther(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	const limit = 5
	config := natsjs.StreamConfig{
		Name: "VOUCHERS", Subjects: []string{"vouchers.>", "voucherd.>"}, AllowAtomicPublish: true,
		Discard: natsjs.DiscardNew, DiscardNewPerSubject: true, MaxMsgsPerSubject: limit,
	}
	_, err := d.JetStream().CreateStream(t.Context(), config)
	rig.Check(t, err)
	instance := d.Serve()
	rig.Mentions(t, instance.Logs(), "max_msgs_per_subject stops each voucher at 5 orders")
	rig.Mentions(t, d.MustRun(1, "doctor").Stdout, "max_msgs_per_subject stops each voucher at 5 orders")

	full := newSale(t, instance.Client, "full", ampleStock)
	full.sell(limit)
	buyer := full.nextBuyer()
	wantUnavailable(t, "an order past the limit", func() rig.Reply { return full.order(buyer) })
	newSale(t, instance.Client, "other", ampleStock).sell(limit)
	if logs := instance.Logs(); strings.Contains(logs, "commands get 503") {
		t.Errorf("the log as a whole was taken for down:\n%s", logs)
	}

	config.DiscardNewPerSubject, config.MaxMsgsPerSubject = false, -1
	_, err = d.JetStream().UpdateStream(t.Context(), config)
	rig.Check(t, err)
	full.insist(buyer).Want(t, "201")
	full.verify(d)
}

func TestOneVouchersRefusedAppendStopsNoOther(t *testing.T) {
	t.Parallel()
	t.Run(rig.JetStream, func(t *testing.T) {
		t.Parallel()
		d, urlOf := natsWithUsers(t, map[string]string{"shop": "vouchers.refused.ordered"})
		instance := as(d, urlOf("shop")).Serve()
		refused, other := newSale(t, instance.Client, "refused", ampleStock), newSale(t, instance.Client, "other", ampleStock)
		sellPastARefusedVoucher(t, instance, refused, other, "may not publish to vouchers.refused.ordered")
		other.verify(d)
	})
	t.Run(rig.RedisStreams, func(t *testing.T) {
		t.Parallel()
		d := rig.New(t, rig.RedisStreams)
		instance := d.Serve()
		refused, other := newSale(t, instance.Client, "refused", ampleStock), newSale(t, instance.Client, "other", ampleStock)
		const index = "{voucherd}:index:refused"
		rig.Check(t, d.Redis(d.LogURL).Set(t.Context(), index, "a string", 0).Err())
		buyer := sellPastARefusedVoucher(t, instance, refused, other, "WRONGTYPE")
		rig.Check(t, d.Redis(d.LogURL).Del(t.Context(), index).Err())
		refused.insist(buyer).Want(t, "201")
		refused.verify(d)
		other.verify(d)
	})
}

func TestAHandMadeStreamStartsAgainOnThreeReplicas(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	// This is what `nats stream add --defaults` makes.
	config := natsjs.StreamConfig{Name: "VOUCHERS", Subjects: []string{"vouchers.>", "voucherd.>"}, AllowDirect: true}
	js := r.JetStream()
	testkit.Eventually(t, "the cluster to make a stream", func() bool {
		_, err := js.CreateStream(t.Context(), config)
		return err == nil
	})
	instance := r.Serve("--nats-replicas", "3")
	s := newSale(t, instance.Client, "sale", ampleStock)
	s.sell(10)
	r.elect(r.follower())

	// A follower answers a direct get, perhaps from the past.
	direct, err := js.Conn().SubscribeSync("$JS.API.DIRECT.>")
	rig.Check(t, err)
	instance.Stop()
	instance.Start()
	instance.AwaitReady()
	r.FlushGate()
	s.sell(1)
	s.verify(r.Deployment)
	r.MustRun(0, "doctor")
	if count, _, _ := direct.Pending(); count > 0 {
		t.Errorf("%d reads were open to any replica", count)
	}
}

var greetedVersion = regexp.MustCompile(`"version":"[^"]+"`)

// disguise puts another version into the greeting of a real server.
func disguise(t *testing.T, address, version string) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		serving.Go(func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		})
		for lines := bufio.NewReader(server); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			if bytes.HasPrefix(line, []byte("INFO ")) {
				line = greetedVersion.ReplaceAll(line, []byte(`"version":"`+version+`"`))
			}
			_, _ = client.Write(line)
		}
	}
	serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			serving.Go(func() { relay(client) })
		}
	})
	return "nats://" + listener.Addr().String()
}

func TestNATSBefore215StartsWithAWarningAndFailsDoctor(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	if logs := d.Serve().Logs(); strings.Contains(logs, "NATS") {
		t.Errorf("a current server is warned about:\n%s", logs)
	}
	d.LogURL = disguise(t, d.Log.Addr(), "2.14.9")
	instance := d.Serve()
	rig.Mentions(t, instance.Logs(), "NATS 2.14.9 is too old", "Upgrade to 2.15")
	newSale(t, instance.Client, "sale", ampleStock).sell(1)
	rig.Mentions(t, d.MustRun(1, "doctor").Stdout, "NATS 2.14.9 is too old", "Upgrade to 2.15")
}
