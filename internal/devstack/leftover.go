package devstack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// The process file names the server that runs in a folder, so that a start can
// end one whose parent was killed. The folder's inode tells the file from its
// copy in another folder, and the start time tells the server from a later
// process with the same id.
const (
	processFileName   = "server.process"
	processFileFormat = "pid %d started %d folder %d\n"

	// Linux derives start times from the boot time, which is only known to the second.
	startTimeTolerance = 2 * time.Second
)

func writeProcessFile(dir string, pid int) error {
	started, err := startTime(pid)
	if err != nil {
		return nil //nolint:nilerr // It has ended already, which the caller finds out and reports.
	}
	folder, err := statFile(dir)
	if err != nil {
		return err
	}
	text := fmt.Sprintf(processFileFormat, pid, started.UnixMilli(), folder.Ino)
	return os.WriteFile(filepath.Join(dir, processFileName), []byte(text), 0o600)
}

func removeProcessFile(dir string) error {
	return removeIfPresent(filepath.Join(dir, processFileName))
}

// killLeftover kills the server that an earlier parent left running in dir.
func killLeftover(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, processFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if pid, alive := recordedProcess(dir, string(text)); alive {
		if err := killTree(pid); err != nil {
			return fmt.Errorf("end the server left from an earlier run: %w", err)
		}
	}
	return removeProcessFile(dir)
}

func recordedProcess(dir, record string) (pid int, alive bool) {
	var (
		startedMilli int64
		inode        uint64
	)
	if _, err := fmt.Sscanf(record, processFileFormat, &pid, &startedMilli, &inode); err != nil || pid <= 1 {
		return 0, false
	}
	if folder, err := statFile(dir); err != nil || folder.Ino != inode {
		return 0, false
	}
	started, err := startTime(pid)
	return pid, err == nil && started.Sub(time.UnixMilli(startedMilli)).Abs() <= startTimeTolerance
}

func startTime(pid int) (time.Time, error) {
	milli, err := (&process.Process{Pid: int32(pid)}).CreateTime()
	return time.UnixMilli(milli), err
}
