package chaos

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// fault strikes, lasts for about hold, and heals.
type fault struct {
	name   string
	strike func(w *world, dice *rand.Rand, hold time.Duration) error
}

var rewindGate = fault{"gate restarted from an old snapshot", (*world).rewindGate}

func allFaults() []fault {
	faults := []fault{
		{"kill -9 voucherd", (*world).killInstance},
		{"SIGSTOP voucherd", (*world).freezeInstance},
		{"gate flushed", (*world).flushGate},
		{"gate loses one key", (*world).dropGateKey},
		rewindGate,
		{"connections silenced: " + string(thePostgres), onRoute(thePostgres, silence)},
	}
	for _, to := range []store{theLog, theGate, thePostgres} {
		faults = append(faults,
			fault{"kill -9 " + string(to), onServer(to, (*world).kill)},
			fault{"SIGSTOP " + string(to), onServer(to, (*world).freeze)},
			fault{"connections cut: " + string(to), onRoute(to, refuse)},
			fault{"requests delayed: " + string(to), onRoute(to, delay)},
			fault{"replies lost: " + string(to), onRoute(to, loseReplies)},
		)
	}
	return faults
}

// rollHold is mostly short. A long one outlasts the product's leases and its calls to a store.
func rollHold(dice *rand.Rand) time.Duration {
	if dice.IntN(6) == 0 {
		return between(dice, 2100*time.Millisecond, 3*time.Second)
	}
	return between(dice, 50*time.Millisecond, 700*time.Millisecond)
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

func (w *world) killInstance(dice *rand.Rand, hold time.Duration) error {
	i := pick(dice, w.instances)
	i.Lock()
	defer i.Unlock()
	if !i.Running() {
		return errors.New("the instance had ended by itself")
	}
	i.Kill()
	time.Sleep(hold)
	i.Start()
	return nil
}

func (w *world) freezeInstance(dice *rand.Rand, hold time.Duration) error {
	i := pick(dice, w.instances)
	i.Lock()
	defer i.Unlock()
	i.Signal(syscall.SIGSTOP)
	time.Sleep(hold)
	i.Signal(syscall.SIGCONT)
	return nil
}

func onServer(of store, strike func(*world, *server, time.Duration) error) func(*world, *rand.Rand, time.Duration) error {
	return func(w *world, dice *rand.Rand, hold time.Duration) error {
		s := map[store]*server{theGate: w.gate, thePostgres: w.postgres, theLog: pick(dice, w.logs)}[of]
		if of == theLog && dice.IntN(2) == 0 {
			if leader := w.logLeader(); leader != nil {
				s, hold = leader, 3*hold // A long one then lets the others depose it.
			}
		}
		s.Lock()
		defer s.Unlock()
		return strike(w, s, hold)
	}
}

func (w *world) kill(s *server, hold time.Duration) error {
	if err := s.Kill(); err != nil {
		return err
	}
	time.Sleep(hold)
	return s.Start(w.T.Context())
}

func (w *world) freeze(s *server, hold time.Duration) error {
	if err := s.Freeze(); err != nil {
		return err
	}
	time.Sleep(hold)
	return s.Thaw()
}

func (w *world) flushGate(*rand.Rand, time.Duration) error {
	w.gate.Lock()
	defer w.gate.Unlock()
	return w.gateClient.FlushAll(w.T.Context()).Err()
}

// dropGateKey takes one of the keys that decide. It waits for one, as after a flush.
func (w *world) dropGateKey(dice *rand.Rand, _ time.Duration) error {
	parts := []string{"gate", "orders", "buyers", "keys", "codes", "changes", "creation", "outbox", "entries", "queue-sorted"}
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
		w.gate.Lock()
		dropped, err := w.gateClient.Del(w.T.Context(), rig.GateKey(pick(dice, vouchers).id, pick(dice, parts))).Result()
		w.gate.Unlock()
		if err != nil || dropped > 0 {
			return err
		}
	}
	return errors.New("the gate has had no keys for a minute")
}

// rewindGate goes back by hold, or now and then to the snapshot of an earlier fault.
func (w *world) rewindGate(dice *rand.Rand, hold time.Duration) error {
	w.gate.Lock()
	defer w.gate.Unlock()
	path := filepath.Join(w.gate.Dir(), "dump.rdb")
	if err := w.gateClient.Save(w.T.Context()).Err(); err != nil {
		return err
	}
	snapshot, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	w.snapshots = append(w.snapshots, snapshot)
	if dice.IntN(3) == 0 {
		snapshot = pick(dice, w.snapshots)
	}
	time.Sleep(hold)
	// The file goes afterwards, so that a plain kill brings back an empty gate.
	return errors.Join(os.WriteFile(path, snapshot, 0o600), w.kill(w.gate, 0), os.Remove(path))
}

// onRoute disturbs one instance's connections to a store. Zero ends the disturbance.
func onRoute(to store, disturb func(*testkit.Proxy, time.Duration)) func(*world, *rand.Rand, time.Duration) error {
	return func(w *world, dice *rand.Rand, hold time.Duration) error {
		r := pick(dice, w.instances).routes[to]
		r.Lock()
		defer r.Unlock()
		for _, proxy := range r.proxies {
			disturb(proxy, hold)
			defer disturb(proxy, 0)
		}
		time.Sleep(hold)
		return nil
	}
}

func refuse(proxy *testkit.Proxy, hold time.Duration) {
	proxy.Refuse(hold > 0)
	if hold > 0 {
		proxy.Cut()
	}
}

// silence never heals: the instance has to notice, and make new connections.
func silence(proxy *testkit.Proxy, hold time.Duration) {
	if hold > 0 {
		proxy.Silence()
	}
}

// delay delivers a request even after its sender has given up and sent another.
func delay(proxy *testkit.Proxy, hold time.Duration) { proxy.Delay(hold) }

func loseReplies(proxy *testkit.Proxy, hold time.Duration) {
	if hold > 0 {
		proxy.LoseReplies(true)
		return
	}
	// No connection that has lost a reply may live to hear the next one.
	proxy.Refuse(true)
	proxy.Cut()
	proxy.LoseReplies(false)
	proxy.Refuse(false)
}
