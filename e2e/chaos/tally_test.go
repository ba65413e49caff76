package chaos

import (
	"maps"
	"strconv"
	"strings"
	"sync"

	"voucherd/internal/testkit/rig"
)

// counter names something that the crowd has brought about.
type counter string

const (
	rushes       counter = "rushes"
	decidedAhead counter = "commands decided ahead"
	aimedFaults  counter = "faults aimed at commands decided ahead"
)

// tally is the proof that a run has reached the rush, and has had races.
type tally struct {
	mu     sync.Mutex
	counts map[counter]int
}

func (t *tally) add(c counter, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[counter]int{}
	}
	t.counts[c] += n
}

func (t *tally) get(c counter) int { return t.all()[c] }

func (t *tally) all() map[counter]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

func requiredCounters() []counter {
	required := []counter{decidedAhead, aimedFaults}
	for _, kind := range raceKinds {
		required = append(required, kind.counter())
	}
	return required
}

func (t *tally) shortfall() (found violations) {
	for _, c := range requiredCounters() {
		if t.get(c) == 0 {
			found.add(tooLittle, "no %s", c)
		}
	}
	return found
}

// reading is what the suite uses of an instance's metrics.
type reading struct{ queued, decidedAhead int }

// scrape reads an instance's metrics, and adds their growth to the tally. What an instance counted
// just before it was killed is lost, so the tally is a lower bound.
func (c *crowd) scrape(i *instance) reading {
	reply := i.scraper.Do(rig.Request{Path: "/metrics", Key: rig.AdminKey})
	if reply.Err != nil {
		return reading{}
	}
	value := func(name string) int {
		_, rest, _ := strings.Cut(string(reply.Body), "\nvoucherd_"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			c.T.Errorf("/metrics has no %s: %s", name, reply.Outcome())
		}
		return int(number)
	}
	now := reading{value("queued_commands"), value("decided_ahead_commands_total")}
	c.tally.add(decidedAhead, growth(i.lastReading.decidedAhead, now.decidedAhead))
	i.lastReading = now
	return now
}

// growth allows for a restart, after which a counter starts from zero.
func growth(before, now int) int {
	if now < before {
		return now
	}
	return now - before
}
