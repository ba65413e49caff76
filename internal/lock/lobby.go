package lock

import "sync"

// lobby passes news of releases to this process's waiters. It listens only while somebody waits.
type lobby struct {
	listen func() (stop func())

	mu        sync.Mutex
	rooms     map[string]*room
	listeners int
	stop      func()
}

// room gathers the waiters for one key. A release wakes one of them, as only one can win.
type room struct {
	bell    chan struct{}
	waiters int
}

type waiter struct {
	lobby     *lobby
	key       string
	room      *room
	listening bool
}

func newLobby(listen func() (stop func())) *lobby {
	return &lobby{listen: listen, rooms: map[string]*room{}}
}

// enter costs no call to a server.
func (l *lobby) enter(key string) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.rooms[key]
	if r == nil {
		r = &room{bell: make(chan struct{}, 1)}
		l.rooms[key] = r
	}
	r.waiters++
	return &waiter{lobby: l, key: key, room: r}
}

func (l *lobby) ring(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.rooms[key]; r != nil {
		r.ring()
	}
}

func (l *lobby) ringAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.rooms {
		r.ring()
	}
}

func (r *room) ring() {
	select {
	case r.bell <- struct{}{}:
	default:
	}
}

// released yields when the lock may have been released since the waiter entered.
func (w *waiter) released() <-chan struct{} {
	l := w.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if !w.listening {
		w.listening = true
		if l.listeners++; l.listeners == 1 {
			l.stop = l.listen()
		}
	}
	return w.room.bell
}

func (w *waiter) leave(won bool) {
	l := w.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if !won {
		w.room.ring() // It may have taken a ring that it did not use.
	}
	if w.room.waiters--; w.room.waiters == 0 {
		delete(l.rooms, w.key)
	}
	if w.listening {
		if l.listeners--; l.listeners == 0 {
			l.stop()
		}
	}
}
