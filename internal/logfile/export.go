package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

// ErrWouldLose means that an export has written nothing, since the file in its way may be the better one.
var ErrWouldLose = errors.New("the earlier file is kept")

// Export writes the log as it was at some moment of the call. A log that is short or broken is
// written too, so that nothing more is lost, and the summary has its faults.
//
// If earlierPath names a file with events, Export writes only if the log has them all and has no fault.
func (j *Job) Export(ctx context.Context, out io.Writer, earlierPath string) (Summary, error) {
	joined, events := newJoin(), sorter{compare: byArrival}
	defer joined.close()
	defer events.close()
	if err := j.addEarlier(ctx, joined, earlierPath); err != nil {
		return Summary{}, err
	}
	hasEarlier := joined.copies.count > 0
	all := survey{Job: j, newSale: newCompactSale, onEvent: func(it *item) error {
		if !hasEarlier {
			return events.add(it)
		}
		return errors.Join(events.add(it), joined.add(it))
	}}
	summary, err := all.run(ctx)
	if err != nil {
		return summary, err
	}
	err = joined.eachVoucher(ctx, j.Observer, func(id string, slots iter.Seq[*slot]) error {
		reportUnexported(id, slots, earlierPath, &summary.Faults)
		return nil
	})
	switch {
	case err != nil:
		return summary, err
	case hasEarlier && summary.Faults.Any():
		return summary, ErrWouldLose
	}
	_, err = writeFile(ctx, out, &events, nil, j.Observer)
	return summary, err
}

func (j *Job) addEarlier(ctx context.Context, joined *join, path string) error {
	if !isRegularFile(path) {
		return nil
	}
	file, damage := os.Open(path)
	if damage == nil {
		defer file.Close()
		var err error
		if _, damage, err = joined.addFile(ctx, path, file, readAnyEvents, j.Observer.meter("bytes read", sizeOf(path))); err != nil {
			return err
		}
	}
	if damage != nil {
		return fmt.Errorf("cannot tell which events %s has (%w), so %w", path, damage, ErrWouldLose)
	}
	return nil
}

// readAnyEvents is readFile for a file that may be cut off or broken, and still have the only copy of an event.
func readAnyEvents(file io.Reader, visit func(*line) error) (ending, error) {
	_, err := readLines(file, func(l *line) error {
		if l.VoucherID() == "" {
			return nil
		}
		return visit(l)
	})
	return ending{}, err
}

func reportUnexported(voucherID string, slots iter.Seq[*slot], path string, faults *Findings) {
	var lacking, passedOver versionRange
	for s := range slots {
		switch {
		case s.missingFromLog() == nil:
		case s.passedOverBy != nil:
			passedOver.add(s.version)
		default:
			lacking.add(s.version)
		}
	}
	if lacking.count > 0 {
		faults.addf("%s has events that the log lacks: %s of voucher %s", path, lacking, voucherID)
	}
	if passedOver.count > 0 {
		faults.addf("%s has events that the log lacks, and that a repair has passed over: %s of voucher %s", path, passedOver, voucherID)
	}
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// sizeOf is for progress alone, so it is zero for what cannot be told.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
