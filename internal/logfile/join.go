package logfile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"voucherd/domain"
)

// join brings together the copies that files and the log have of each event.
type join struct {
	// sources are indexed by [item.source].
	sources []*source
	copies  sorter
	repairs map[string][]repair
}

// source is a file, or the log.
type source struct {
	name string
	end  ending
	// leftOut says that the file has turned out damaged, so none of its events count.
	leftOut bool
}

// repair is a VoucherRepaired that passes over versions.
type repair struct {
	from, to int64
	source   int
	place    string
}

func newJoin() *join {
	return &join{sources: []*source{theLog: {name: "the log"}}, copies: sorter{compare: byVersion}, repairs: map[string][]repair{}}
}

func (j *join) close() { j.copies.close() }

// placeOf says where an item was found.
func (j *join) placeOf(it *item) string {
	if it.source == theLog {
		return "log position " + it.position.String()
	}
	return fmt.Sprintf("%s: line %d", j.sources[it.source].name, it.line)
}

func (j *join) add(it *item) error {
	if it.Type == domain.VoucherRepaired {
		if body := it.record().Event.Repair; body != nil && body.PassesFrom > 0 {
			j.repairs[it.VoucherID] = append(j.repairs[it.VoucherID], repair{body.PassesFrom, body.PassesTo, it.source, j.placeOf(it)})
		}
	}
	return j.copies.add(it)
}

// fileReader is readFile, or a more lenient one.
type fileReader func(file io.Reader, visit func(*line) error) (ending, error)

// addFile returns a fault of the file as damage, and a failure of the job itself as err.
func (j *join) addFile(ctx context.Context, name string, file io.Reader, read fileReader, progress *meter) (added *source, damage, err error) {
	added = &source{name: name}
	j.sources = append(j.sources, added)
	added.end, damage = read(file, func(l *line) error {
		it := itemOf(&l.Record)
		it.Data = bytes.Clone(it.Data)
		it.source, it.line, it.arrival = len(j.sources)-1, l.number, j.copies.count
		err = cmp.Or(j.add(it), progress.advance(ctx, int64(len(it.Data)+1)))
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return added, damage, nil
}

// slot is all that the sources have for one version of a voucher. Each list is in the order of reading.
type slot struct {
	version         int64
	inFiles, inLog  []*item
	passedOverBy    *repair
	hasReadableCopy bool
}

func (s *slot) add(it *item) {
	// A malformed message does not count where an understood event has its version.
	switch {
	case it.malformed && s.hasReadableCopy:
		return
	case !it.malformed && !s.hasReadableCopy:
		s.inFiles, s.inLog, s.hasReadableCopy = nil, nil, true
	}
	if it.source == theLog {
		s.inLog = append(s.inLog, it)
	} else {
		s.inFiles = append(s.inFiles, it)
	}
}

func (s *slot) first() *item {
	if len(s.inFiles) > 0 {
		return s.inFiles[0]
	}
	return s.inLog[0]
}

// missingFromLog returns a file's event that is not among the log's, or nil.
func (s *slot) missingFromLog() *item {
	for _, it := range s.inFiles {
		if !slices.ContainsFunc(s.inLog, it.sameEvent) {
			return it
		}
	}
	return nil
}

// rival returns an event that differs from the first, or nil.
func (s *slot) rival() *item {
	first := s.first()
	for _, it := range slices.Concat(s.inFiles, s.inLog) {
		if !it.sameEvent(first) {
			return it
		}
	}
	return nil
}

// eachVoucher visits each voucher's slots, in the order of their versions.
func (j *join) eachVoucher(ctx context.Context, observer Observer, visit func(voucherID string, slots iter.Seq[*slot]) error) error {
	return j.copies.eachVoucher(ctx, observer.meter("events compared", j.copies.count), func(id string, items iter.Seq[*item]) error {
		return visit(id, j.slotsOf(items, j.repairsInForce(id)))
	})
}

func (j *join) slotsOf(items iter.Seq[*item], repairs []repair) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		var current *slot
		for it := range items {
			if j.sources[it.source].leftOut {
				continue
			}
			if current == nil || current.version != it.Version {
				if current != nil && !yield(current) {
					return
				}
				current = &slot{version: it.Version, passedOverBy: passingOver(repairs, it.Version)}
			}
			current.add(it)
		}
		if current != nil {
			yield(current)
		}
	}
}

// repairsInForce leaves out a repair that a later one has passed over in its turn.
func (j *join) repairsInForce(voucherID string) []repair {
	all := j.repairs[voucherID]
	slices.SortStableFunc(all, func(a, b repair) int { return cmp.Compare(b.to, a.to) })
	var inForce []repair
	for _, r := range all {
		if !j.sources[r.source].leftOut && passingOver(inForce, r.to+1) == nil {
			inForce = append(inForce, r)
		}
	}
	return inForce
}

func passingOver(repairs []repair, version int64) *repair {
	for i := range repairs {
		if repairs[i].from <= version && version <= repairs[i].to {
			return &repairs[i]
		}
	}
	return nil
}
