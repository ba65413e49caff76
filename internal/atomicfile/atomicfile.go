// Package atomicfile writes a file whole and durably, or not at all.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces the file by what fill writes, readable by its owner only. If fill fails, an
// earlier file stays as it was. A pipe or a device is written to directly.
func Write(path string, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(writeBuffered(stream, fill), stream.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return writeBeside(path, fill, os.Rename)
}

// Create is Write for a file that must not exist.
func Create(path string, fill func(io.Writer) error) error {
	return writeBeside(path, fill, func(temporary, path string) error {
		err := os.Link(temporary, path)
		if err == nil {
			return nil
		}
		if _, statErr := os.Lstat(path); !errors.Is(statErr, fs.ErrNotExist) {
			return fmt.Errorf("write %s: %w", path, cmp.Or(statErr, fs.ErrExist))
		}
		return os.Rename(temporary, path) // The file system has no links.
	})
}

// RemoveUnfinished removes what killed writes of the path have left. No write may be under way.
func RemoveUnfinished(path string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), temporaryPrefix(path)) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), entry.Name())))
		}
	}
	return err
}

func temporaryPrefix(path string) string { return "." + filepath.Base(path) + "." }

// writeBeside fills a temporary file, and has publish give it the path once it is on disk.
func writeBeside(path string, fill func(io.Writer) error, publish func(temporary, path string) error) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, temporaryPrefix(path)+"*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", path, failure.Err) // Name the caller's file, not the temporary one.
	} else if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(writeBuffered(file, fill), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := publish(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func writeBuffered(file io.Writer, fill func(io.Writer) error) error {
	out := bufio.NewWriterSize(file, 1<<16)
	if err := fill(out); err != nil {
		return err
	}
	return out.Flush()
}
