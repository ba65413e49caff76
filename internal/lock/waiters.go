package lock

import "sync"

// waiters wakes this process's callers of Acquire when a lock is released. It subscribes to the
// releases only while somebody waits.
type waiters struct {
	listen func() (stop func())

	mu        sync.Mutex
	byKey     map[string]*group
	listeners int
	stop      func()
}

// group is the waiters for one key. A release wakes one of them, as only one can win.
type group struct {
	wakeup chan struct{}
	size   int
}

type waiter struct {
	waiters   *waiters
	key       string
	group     *group
	listening bool
}

func newWaiters(listen func() (stop func())) *waiters {
	return &waiters{listen: listen, byKey: map[string]*group{}}
}

// enter registers a waiter. It makes no call to a server.
func (all *waiters) enter(key string) *waiter {
	all.mu.Lock()
	defer all.mu.Unlock()
	g := all.byKey[key]
	if g == nil {
		g = &group{wakeup: make(chan struct{}, 1)}
		all.byKey[key] = g
	}
	g.size++
	return &waiter{waiters: all, key: key, group: g}
}

func (all *waiters) wake(key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if g := all.byKey[key]; g != nil {
		g.wake()
	}
}

func (all *waiters) wakeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, g := range all.byKey {
		g.wake()
	}
}

func (g *group) wake() {
	select {
	case g.wakeup <- struct{}{}:
	default:
	}
}

// released yields when the lock may have been released since the waiter entered.
func (w *waiter) released() <-chan struct{} {
	all := w.waiters
	all.mu.Lock()
	defer all.mu.Unlock()
	if !w.listening {
		w.listening = true
		all.listeners++
		if all.listeners == 1 {
			all.stop = all.listen()
		}
	}
	return w.group.wakeup
}

func (w *waiter) leave(won bool) {
	all := w.waiters
	all.mu.Lock()
	defer all.mu.Unlock()
	if !won {
		w.group.wake() // Pass on a wake-up that this waiter may have taken and not used.
	}
	w.group.size--
	if w.group.size == 0 {
		delete(all.byKey, w.key)
	}
	if w.listening {
		all.listeners--
		if all.listeners == 0 {
			all.stop()
		}
	}
}
