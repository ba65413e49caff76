package main

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

const (
	// The stores get a quarter of the open files, within these bounds.
	minStoreFiles, maxStoreFiles = 128, 1024

	// While a caller waits for a slot, each sweep closes up to an eighth of the connections. It takes
	// those that have been silent longest, and none that has been silent for less than tolerableSilence.
	sweepEvery       = 50 * time.Millisecond
	sweepShare       = 8
	tolerableSilence = 500 * time.Millisecond
)

// connectionLimit lowers the wanted limit so that a crowd leaves files for connecting to the stores.
func connectionLimit(wanted int, logger zerolog.Logger) int {
	var rlimit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit); err != nil {
		logger.Warn().Err(err).Msg("cannot read the limit on open files; keep --max-connections well below it")
		return wanted
	}
	files := int(min(rlimit.Cur, 1<<30)) // It may be "unlimited".
	forStores := min(max(files/4, minStoreFiles), maxStoreFiles)
	possible := max(files-forStores, files/4)
	if possible < wanted {
		logger.Info().Int("max_connections", possible).Int("open_files", files).Msg("the limit on open files caps the HTTP connections; raise it for more")
	}
	return min(wanted, possible)
}

// cappedListener keeps a limited number of connections open. At the limit, further callers wait in
// the kernel's queue while it makes room: silent connections are closed, and busy ones end after
// their next reply.
type cappedListener struct {
	net.Listener
	logger zerolog.Logger
	// slots has an element for each open connection.
	slots chan struct{}
	// full is set while a caller waits for a slot.
	full    atomic.Bool
	sweeps  *time.Ticker
	closed  chan struct{}
	closing sync.Once

	mu   sync.Mutex
	open map[*cappedConn]struct{}
}

// newCappedListener takes a TCP listener.
func newCappedListener(listener net.Listener, limit int, logger zerolog.Logger) *cappedListener {
	return &cappedListener{
		Listener: listener,
		logger:   logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		slots:    make(chan struct{}, limit),
		sweeps:   time.NewTicker(sweepEvery),
		closed:   make(chan struct{}),
		open:     map[*cappedConn]struct{}{},
	}
}

func (l *cappedListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if !l.takeSlot() {
		_ = accepted.Close() // It has not been served.
		return nil, net.ErrClosed
	}
	conn := &cappedConn{leanConn: leanConn{TCPConn: accepted.(*net.TCPConn)}, listener: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[conn] = struct{}{}
	return conn, nil
}

func (l *cappedListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// takeSlot reports false if the listener is closed first.
func (l *cappedListener) takeSlot() bool {
	select {
	case l.slots <- struct{}{}:
		return true
	default:
	}
	l.logger.Warn().Int("max_connections", cap(l.slots)).Msg("every HTTP connection is taken, so idle ones are being closed; raise --max-connections and the limit on open files, or add instances")
	l.full.Store(true)
	defer l.full.Store(false)
	for {
		select {
		case l.slots <- struct{}{}:
			return true
		case <-l.sweeps.C:
			l.closeSilent()
		case <-l.closed:
			return false
		}
	}
}

func (l *cappedListener) closeSilent() {
	l.mu.Lock()
	conns := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()

	type candidate struct {
		conn    *cappedConn
		silence time.Duration
	}
	var silent []candidate
	now := time.Now()
	for _, conn := range conns {
		if silence := conn.silence(now); silence >= tolerableSilence {
			silent = append(silent, candidate{conn, silence})
		}
	}
	slices.SortFunc(silent, func(a, b candidate) int { return cmp.Compare(b.silence, a.silence) })
	for _, longest := range silent[:min(len(silent), cap(l.slots)/sweepShare+1)] {
		if longest.conn.silence(now) >= tolerableSilence { // A request may have come meanwhile.
			_ = longest.conn.Close() // Its reader sees the error.
		}
	}
}

// closeWhenFull ends each connection after its reply while a caller waits for a slot. Otherwise
// clients that are never silent would keep their slots for good.
func (l *cappedListener) closeWhenFull(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.full.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// cappedConn gives its slot back when it is closed.
type cappedConn struct {
	leanConn
	listener *cappedListener
	leaving  sync.Once
}

func (c *cappedConn) Close() error {
	err := c.TCPConn.Close()
	c.leaving.Do(func() {
		c.listener.mu.Lock()
		defer c.listener.mu.Unlock()
		delete(c.listener.open, c)
		<-c.listener.slots
	})
	return err
}
