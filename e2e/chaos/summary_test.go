package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
)

var sections = []string{"Seeds", "Faults", "Operations", "Webhooks", "Crowd", "Lists"}

// summary counts by section, row and target.
type summary struct {
	mu     sync.Mutex
	counts map[string]map[string]map[string]int
}

func (s *summary) count(section, row, target string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]map[string]map[string]int{}
	}
	if s.counts[section] == nil {
		s.counts[section] = map[string]map[string]int{}
	}
	if s.counts[section][row] == nil {
		s.counts[section][row] = map[string]int{}
	}
	s.counts[section][row][target] += n
}

func (s *summary) addRun(target string, r *run) {
	for _, name := range r.struck() {
		s.count("Faults", name, target, 1)
	}
	for name, n := range r.tally.all() {
		s.count("Crowd", string(name), target, n)
	}
	for row, n := range listCounts(r.judged) {
		s.count("Lists", row, target, n)
	}
	if r.drawnInStorm.Load() {
		s.count("Lists", "draws held among the faults", target, 1)
	}
	ids := map[string]bool{}
	for _, hook := range r.receiver.Accepted() {
		ids[hook.ID] = true
	}
	s.count("Webhooks", "accepted", target, len(ids))
	s.count("Webhooks", "accepted again", target, len(r.receiver.Accepted())-len(ids))
	s.count("Webhooks", "failed", target, r.receiver.Tries()-len(r.receiver.Accepted()))
	for _, o := range r.operations() {
		row := o.Outcome
		if row == ok {
			row += ": " + o.kind()
		}
		s.count("Operations", row, target, 1)
	}
}

func (s *summary) print(out io.Writer, targets []string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(label string, counts map[string]int) {
		fmt.Fprint(table, "  ", label)
		all := 0
		for _, target := range targets {
			fmt.Fprintf(table, "\t%9d", counts[target])
			all += counts[target]
		}
		fmt.Fprintf(table, "\t%9d\n", all)
	}
	for _, section := range sections {
		fmt.Fprint(table, section)
		for _, target := range targets {
			fmt.Fprintf(table, "\t%9s", target)
		}
		fmt.Fprintf(table, "\t%9s\n", "all")
		totals := map[string]int{}
		for _, row := range slices.Sorted(maps.Keys(s.counts[section])) {
			line(row, s.counts[section][row])
			for target, n := range s.counts[section][row] {
				totals[target] += n
			}
		}
		if section != "Crowd" && section != "Lists" { // Their rows count different things.
			line("total", totals)
		}
	}
	_ = table.Flush() // There is nowhere else to report to.
}
