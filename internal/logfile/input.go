package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// StandardStream in the place of a path means standard input or output.
const StandardStream = "-"

// Input is the files and backup folders of an import. Each has been read once, and found well formed.
type Input struct {
	join     *join
	observer Observer
	folders  []*folder
	// files are those that were named one by one.
	files []*source
	// ignored are the files in the folders that look like exports.
	ignored []string
	// planned is the plan for an empty log, once Check has made it.
	planned *plan
}

// ReadInput takes the paths in any order. Its errors name the file and the line.
func ReadInput(ctx context.Context, paths []string, stdin io.Reader, observer Observer) (*Input, error) {
	in := &Input{join: newJoin(), observer: observer}
	for _, path := range paths {
		err := in.read(ctx, path, stdin)
		if errors.Is(err, errMiscounted) { // The histories may show where a line is missing.
			err = errors.Join(in.checkHistories(ctx), err)
		}
		if err != nil {
			in.Close()
			return nil, err
		}
	}
	return in, nil
}

// Close frees the temporary files.
func (in *Input) Close() {
	in.join.close()
	if in.planned != nil {
		in.planned.close()
	}
}

func (in *Input) read(ctx context.Context, path string, stdin io.Reader) error {
	if path == StandardStream {
		return in.readFile(ctx, "standard input", stdin, 0)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return in.readFolder(ctx, path)
	default:
		return in.readFile(ctx, path, file, info.Size())
	}
}

func (in *Input) readFile(ctx context.Context, name string, file io.Reader, size int64) error {
	added, damage, err := in.join.addFile(ctx, name, file, readFile, in.observer.meter("bytes read", size))
	if damage != nil {
		return fmt.Errorf("%s: %w", name, damage)
	}
	in.files = append(in.files, added)
	return err
}

func (in *Input) readFolder(ctx context.Context, path string) error {
	f, err := readFolder(ctx, path, in.join, in.observer)
	if err != nil {
		return err
	}
	if f.latest == 0 {
		return fmt.Errorf("%s is a folder without a file of `voucherd log backup`; name exports one by one", path)
	}
	in.folders = append(in.folders, f)
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".jsonl") && !fileNamePattern.MatchString(name) {
			in.ignored = append(in.ignored, filepath.Join(path, name))
		}
	}
	return err
}

// isIncrement says that the input is only later files of a backup, which build on what the log has.
func (in *Input) isIncrement() bool {
	for _, file := range in.files {
		if file.end.Backup == nil || file.end.Backup.Number == 1 {
			return false
		}
	}
	return len(in.folders) == 0
}

func (in *Input) lostFiles() []error {
	var causes []error
	for _, f := range in.folders {
		for _, lost := range f.lost {
			causes = append(causes, lost.cause)
		}
	}
	return causes
}

// checkComplete notices a lost file that has left no gap, since it had only the ends of histories.
// events counts those of all sources, including those that a repair passes over.
func (in *Input) checkComplete(events int64) error {
	for _, f := range in.folders {
		if len(f.lost) > 0 && events < f.total {
			return fmt.Errorf("%s had %d events or more, and all sources together have %d; name a source with the rest, or name the sound files one by one to do without",
				f.path, f.total, events)
		}
	}
	return nil
}

func (in *Input) warn(events int64, warnings *Findings) {
	for _, cause := range in.lostFiles() {
		warnings.addFirst(fmt.Sprintf("%v; the other sources seem to make up for it, and `voucherd reconcile` tells for sure", cause))
	}
	for _, path := range in.ignored {
		if !in.names(path) {
			warnings.addFirst(path + " is no part of the backup, and is imported only if it is named")
		}
	}
	for _, file := range in.files {
		if label := file.end.Backup; label != nil && events < label.Total {
			warnings.addf("the backup had %d events with %s, and the log now has %d: an earlier file is missing", label.Total, file.name, events)
		}
	}
}

func (in *Input) names(path string) bool {
	for _, file := range in.files {
		if filepath.Clean(file.name) == path {
			return true
		}
	}
	return false
}
