package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/atomicfile"
)

func TestAFailedWriteLeavesTheEarlierFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	write := func(text string, failure error) error {
		return atomicfile.Write(path, func(file io.Writer) error {
			_, err := io.WriteString(file, text)
			return errors.Join(err, failure)
		})
	}
	if err := write("whole", nil); err != nil {
		t.Fatal(err)
	}
	if err := write(strings.Repeat("half", 1<<16), io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
	if data, err := os.ReadFile(path); string(data) != "whole" {
		t.Errorf("the file holds %.20q, %v", data, err)
	}
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v, %v", files, err)
	}
}

func TestCreateLeavesAFileThatCameFirst(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	err := atomicfile.Create(path, func(io.Writer) error { return os.WriteFile(path, []byte("first"), 0o600) })
	if !errors.Is(err, os.ErrExist) {
		t.Errorf("got %v", err)
	}
	if data, err := os.ReadFile(path); string(data) != "first" {
		t.Errorf("the file holds %q, %v", data, err)
	}
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v, %v", files, err)
	}
}
