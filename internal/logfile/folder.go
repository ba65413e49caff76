package logfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"voucherd/internal/atomicfile"
)

// A backup folder has numbered files. Its subfolder has a receipt for each, a copy of the file's
// last line, by which the loss of the latest file shows. Nothing in either is ever changed.
const (
	fileNameFormat = "voucherd-%06d.jsonl"
	receiptsFolder = ".receipts"
)

var fileNamePattern = regexp.MustCompile(`^voucherd-(\d{6}|[1-9]\d{6})\.jsonl$`)

// folder is what has been found in a backup folder.
type folder struct {
	path string
	// latest is the highest number that a file has had.
	latest int
	// total is the least number of events that the folder has had at its latest backup.
	total int64
	// lost has the files that are missing or damaged, and that no later one replaces.
	lost []lostFile
	// withoutReceipt has the last lines of sound files whose backup ended before their receipt.
	withoutReceipt []endLine
}

type lostFile struct {
	number int
	cause  error
}

func (f *folder) filePath(number int) string {
	return filepath.Join(f.path, fmt.Sprintf(fileNameFormat, number))
}

func (f *folder) receiptPath(number int) string {
	return filepath.Join(f.path, receiptsFolder, fmt.Sprintf(fileNameFormat, number))
}

// readFolder adds the events of the sound files to the join.
func readFolder(ctx context.Context, path string, into *join, observer Observer) (*folder, error) {
	f := &folder{path: path}
	if err := f.findLatest(); err != nil {
		return nil, err
	}
	progress := observer.meter("bytes read", 0)
	for number := 1; number <= f.latest; number++ {
		progress.total += sizeOf(f.filePath(number))
	}
	for number := 1; number <= f.latest; number++ {
		if err := f.read(ctx, number, into, progress); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *folder) findLatest() error {
	receipts, err := os.ReadDir(filepath.Join(f.path, receiptsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files, err := os.ReadDir(f.path)
	for _, entry := range slices.Concat(receipts, files) {
		if match := fileNamePattern.FindStringSubmatch(entry.Name()); match != nil {
			number, _ := strconv.Atoi(match[1]) // The pattern has only digits.
			f.latest = max(f.latest, number)
		}
	}
	return err
}

func (f *folder) read(ctx context.Context, number int, into *join, progress *meter) error {
	path := f.filePath(number)
	receipt, receiptErr := f.readReceipt(number)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		f.lose(number, receipt, fmt.Errorf("%s is missing", path))
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	added, damage, err := into.addFile(ctx, path, file, readFile, progress)
	if err != nil {
		return err
	}
	label := added.end.Backup
	switch {
	case damage != nil:
	case label == nil || label.Number != number:
		damage = fmt.Errorf("its last line is not that of backup %d", number)
	case errors.Is(receiptErr, fs.ErrNotExist):
		f.withoutReceipt = append(f.withoutReceipt, added.end.endLine)
	case !reflect.DeepEqual(receipt, added.end.endLine):
		damage = errors.Join(fmt.Errorf("its last line differs from %s", f.receiptPath(number)), receiptErr)
	}
	if damage != nil {
		added.leftOut = true
		f.lose(number, receipt, fmt.Errorf("%s is damaged: %w", path, damage))
		return nil
	}
	f.total = label.Total
	f.lost = slices.DeleteFunc(f.lost, func(lost lostFile) bool { return slices.Contains(label.Replaces, lost.number) })
	return nil
}

func (f *folder) lose(number int, receipt endLine, cause error) {
	f.lost = append(f.lost, lostFile{number, cause})
	f.total++ // Without a receipt, the file is taken to have had one event at least.
	if receipt.Backup != nil {
		f.total = receipt.Backup.Total
	}
}

func (f *folder) readReceipt(number int) (receipt endLine, err error) {
	data, err := os.ReadFile(f.receiptPath(number))
	if err != nil {
		return receipt, err
	}
	err = json.Unmarshal(data, &receipt)
	return receipt, err
}

// addFile writes the next file, and returns its path.
func (f *folder) addFile(ctx context.Context, events *sorter, label backupLabel, observer Observer) (string, error) {
	label.Number = f.latest + 1
	path := f.filePath(label.Number)
	var end endLine
	err := atomicfile.Create(path, func(out io.Writer) (err error) {
		end, err = writeFile(ctx, out, events, &label, observer)
		return err
	})
	if err != nil {
		return "", err
	}
	return path, f.writeReceipt(end)
}

func (f *folder) writeReceipt(end endLine) error {
	return atomicfile.Create(f.receiptPath(end.Backup.Number), func(out io.Writer) error { return json.NewEncoder(out).Encode(end) })
}

// tidy finishes and clears away what a killed backup has left. It needs the folder's lock.
func (f *folder) tidy() error {
	errs := []error{atomicfile.RemoveUnfinished(f.filePath(f.latest + 1)), atomicfile.RemoveUnfinished(f.receiptPath(f.latest))}
	for _, end := range f.withoutReceipt {
		errs = append(errs, f.writeReceipt(end))
	}
	return errors.Join(errs...)
}
