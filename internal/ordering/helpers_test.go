package ordering_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/metrics"
	"voucherd/internal/ordering"
	"voucherd/internal/redisconn"
	"voucherd/internal/reload"
	"voucherd/internal/testkit"
	"voucherd/redisscripts"
)

const voucherID = "xmas"

var errLost = errors.New("lost on the way")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// stores are a real gate and a real log, with one voucher of one unit a buyer.
type stores struct {
	t                   *testing.T
	gateURL             string
	gateRedis, logRedis redis.UniversalClient
	log                 eventstore.Log
	halts               reload.HaltBook
	// other is an instance that no test disturbs.
	other *instance
}

func newStores(t *testing.T, stock domain.Count) *stores {
	t.Parallel()
	logURL := testkit.LogRedis(t).URL()
	log, err := redisstream.Open(t.Context(), redisstream.Options{URL: logURL, Create: true, Warn: func(string) {}})
	must(t, err)
	t.Cleanup(func() { log.Close() })
	s := &stores{t: t, gateURL: testkit.Redis(t).URL(), log: log, halts: log.(reload.HaltBook), logRedis: connect(t, logURL)}
	s.gateRedis, s.other = connect(t, s.gateURL), s.start(redisscripts.Rate{})
	terms := &domain.Terms{Kind: domain.Flash, Title: "A voucher", Stock: stock, PerUserLimit: 1}
	s.other.decided(domain.Command{Action: domain.Create, Terms: terms})
	s.other.settle()
	return s
}

func connect(t *testing.T, url string) redis.UniversalClient {
	client, err := redisconn.Open(url)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshot returns a function that takes a Redis back to now, in one step.
func (s *stores) snapshot(client redis.UniversalClient) (rewind func()) {
	ctx := s.t.Context()
	dumps := map[string]string{}
	keys, err := client.Keys(ctx, "*").Result()
	for _, key := range keys {
		var dumpErr error
		dumps[key], dumpErr = client.Dump(ctx, key).Result()
		err = errors.Join(err, dumpErr)
	}
	return func() {
		_, restoreErr := client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.FlushAll(ctx)
			for key, dump := range dumps {
				tx.Restore(ctx, key, 0, dump)
			}
			return nil
		})
		if err := errors.Join(err, restoreErr); err != nil {
			s.t.Error(err)
		}
	}
}

// abandon decides a command as an instance that dies with the append lease in its hand.
func (s *stores) abandon(command domain.Command, lease time.Duration) {
	command.ID = 1
	call := &redisscripts.Call{VoucherID: voucherID, Caller: "dead", Lease: lease, Commands: []redisscripts.Command{{Command: &command}}}
	if _, err := redisscripts.NewGate(s.gateRedis).Decide(s.t.Context(), call); err != nil {
		s.t.Error(err)
	}
}

// wantBuyers compares the log's orders, and so finds a repeated version too.
func (s *stores) wantBuyers(want ...string) {
	s.t.Helper()
	var sale domain.Sale
	var buyers []string
	for record, err := range s.log.Read(s.t.Context(), voucherID, eventstore.Position{}) {
		must(s.t, err)
		must(s.t, sale.Apply(&record.Event))
		if record.Event.Type == domain.VoucherOrdered {
			buyers = append(buyers, record.Event.UserID)
		}
	}
	if !slices.Equal(buyers, want) {
		s.t.Fatalf("the log has orders of %v, want %v", buyers, want)
	}
}

// interceptor stands in for one call to a store, which it may make by calling send.
type interceptor func(send func() error) error

// instance is a Service whose calls to the stores a test can intercept.
type instance struct {
	*ordering.Service
	t                                   *testing.T
	nextAppend, nextOrder, nextProposal trap
	reloads                             atomic.Int64
}

type trap struct{ armed atomic.Pointer[interceptor] }

func (t *trap) set(intercept interceptor) { t.armed.Store(&intercept) }

func (t *trap) pass(send func() error) error {
	if intercept := t.armed.Swap(nil); intercept != nil {
		return (*intercept)(send)
	}
	return send()
}

func (s *stores) start(rate redisscripts.Rate) *instance {
	i := &instance{t: s.t}
	client := connect(s.t, s.gateURL)
	client.AddHook(gateHook{string(domain.VoucherOrdered), &i.nextOrder})
	client.AddHook(gateHook{`"terms_id":`, &i.nextProposal})
	gate, set := redisscripts.NewGate(client), metrics.New()
	loader := reload.New(reload.Config{
		Gate: gate, Log: s.log, Halts: s.halts, ReadModel: emptyReadModel{},
		Locks: countingLocks{&i.reloads}, Logger: zerolog.Nop(), Metrics: set,
	})
	var err error
	i.Service, err = ordering.Start(s.t.Context(), ordering.Config{
		Gate: gate, Log: trappedLog{s.log, &i.nextAppend}, Loader: loader, Rate: rate, Logger: zerolog.Nop(), Metrics: set,
	})
	must(s.t, err)
	s.t.Cleanup(i.Close)
	s.t.Cleanup(func() {
		if i.nextProposal.armed.Load() != nil {
			s.t.Error("no proposal met the trap, so the test has not had its fault")
		}
	})
	return i
}

func place(user string) domain.Command {
	return domain.Command{Action: domain.Place, UserID: user, Note: "key of " + user}
}

// decided retries as a client would. Interceptors call it too, so it never ends the test.
func (i *instance) decided(command domain.Command) domain.Answer {
	answer, err := i.Execute(voucherID, command)
	for giveUp := time.Now().Add(time.Minute); errors.Is(err, domain.ErrUnavailable) && time.Now().Before(giveUp); {
		time.Sleep(20 * time.Millisecond)
		answer, err = i.Execute(voucherID, command)
	}
	if err != nil {
		i.t.Errorf("%+v: %v", command, err)
	}
	return answer
}

func (i *instance) want(command domain.Command, outcome domain.Outcome) domain.Answer {
	i.t.Helper()
	answer := i.decided(command)
	if answer.Outcome != outcome {
		i.t.Errorf("%+v: got %q, want %q", command, answer.Outcome, outcome)
	}
	return answer
}

func (i *instance) patch(patch domain.Patch) domain.Answer {
	answer, err := i.Change(voucherID, &patch)
	for giveUp := time.Now().Add(time.Minute); errors.Is(err, domain.ErrUnavailable) && time.Now().Before(giveUp); {
		answer, err = i.Change(voucherID, &patch)
	}
	if err != nil || answer.Outcome.Refused() {
		i.t.Errorf("%+v: %q, %v", patch, answer.Outcome, err)
	}
	return answer
}

// settle waits for the confirmation, which follows the answer.
func (i *instance) settle() {
	testkit.Eventually(i.t, "an empty outbox", func() bool {
		if i.Sync(voucherID) != nil {
			return false
		}
		gate, err := i.Gate.Inspect(i.t.Context(), voucherID)
		return err == nil && len(gate.Outbox) == 0
	})
}

type trappedLog struct {
	eventstore.Log
	trap *trap
}

func (l trappedLog) Append(ctx context.Context, batch eventstore.Batch) (positions []eventstore.Position, err error) {
	err = l.trap.pass(func() (err error) {
		positions, err = l.Log.Append(ctx, batch)
		return err
	})
	return positions, err
}

// gateHook traps the calls to the gate that decide commands and have the text in an argument.
type gateHook struct {
	text string
	trap *trap
}

func (gateHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (gateHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h gateHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		call := fmt.Sprint(cmd.Args()...)
		if !strings.Contains(call, ":refusals") || !strings.Contains(call, h.text) {
			return next(ctx, cmd)
		}
		return h.trap.pass(func() error { return next(ctx, cmd) })
	}
}

type emptyReadModel struct{}

func (emptyReadModel) Mark(context.Context, string) (domain.Mark, error) { return domain.Mark{}, nil }

// countingLocks exclude nobody, since safety must not rest on them. Only reloads call Do.
type countingLocks struct{ calls *atomic.Int64 }

func (l countingLocks) Do(ctx context.Context, _ string, work func(context.Context) error) error {
	l.calls.Add(1)
	return work(ctx)
}

func (countingLocks) Try(ctx context.Context, _ string, work func(context.Context) error) (bool, error) {
	return true, work(ctx)
}
