package devstack

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/lib/pq"
	"golang.org/x/sys/unix"
)

const (
	postgresUser = "voucherd"

	// A server's folder belongs to this process's user and holds its records;
	// only the cluster inside it belongs to the user that runs Postgres.
	clusterDirName = "data"
	lockFileName   = "postmaster.pid"
)

// Init makes an empty cluster in dir, unless there is one. Interrupted, it leaves none.
func (p *Postgres) Init(ctx context.Context, dir, password string) error {
	if exists(filepath.Join(dir, clusterDirName)) {
		return nil
	}
	if err := mkdirSearchable(dir); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, "init-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	if err := os.WriteFile(filepath.Join(scratch, "password"), []byte(password), 0o600); err != nil {
		return err
	}
	if err := p.chownTree(scratch); err != nil {
		return err
	}
	// No sync: a read model that a power cut damages is rebuilt from the log.
	_, err = p.run(ctx, scratch, "initdb", "--pgdata", clusterDirName, "--username", postgresUser, "--pwfile", "password",
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--wal-segsize", "1", "--no-sync")
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, clusterDirName), filepath.Join(dir, clusterDirName))
}

// Clone copies the cluster that Init made in template to dir, in a fraction of Init's time.
func (p *Postgres) Clone(template, dir string) error {
	cluster := filepath.Join(dir, clusterDirName)
	if err := mkdirSearchable(dir); err != nil {
		return err
	}
	if err := os.Mkdir(cluster, 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(cluster, os.DirFS(filepath.Join(template, clusterDirName))); err != nil {
		return err
	}
	return p.chownTree(cluster)
}

// Start runs the cluster in config.Dir, which Init or Clone made with this password.
func (p *Postgres) Start(ctx context.Context, config Config, password string) (*Server, error) {
	addr := loopbackAddr(config.Port)
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(postgresUser, password),
		Host: addr, Path: "/postgres", RawQuery: "sslmode=disable",
	}
	args := []string{
		"-D", clusterDirName, "-h", loopback, "-p", strconv.Itoa(config.Port),
		"-c", "unix_socket_directories=",
		"-c", "dynamic_shared_memory_type=mmap", // a killed server leaves nothing in /dev/shm
	}
	for _, setting := range config.Settings {
		args = append(args, "-c", setting)
	}
	lockFile := filepath.Join(config.Dir, clusterDirName, lockFileName)
	server := &Server{
		name:         "Postgres",
		url:          address.String(),
		port:         config.Port,
		dir:          config.Dir,
		program:      p.program("postgres"),
		args:         append(args, config.Args...),
		env:          postgresEnv(),
		account:      p.account,
		stopSignal:   syscall.SIGINT,  // SIGTERM would wait for every client to leave
		orphanSignal: syscall.SIGQUIT, // unlike SIGKILL, it takes the backends along
		probe:        func(ctx context.Context) error { return pingPostgres(ctx, address.String()) },
		// Postgres would mistake a zombie or a reused process id for the lock's owner.
		// Its shared memory still keeps a second server off a cluster in use.
		beforeStart: func() error { return removeIfPresent(lockFile) },
		afterKill:   func() { releaseSharedMemory(lockFile) },
	}
	return server.startNew(ctx)
}

// TempDir makes a new folder that Postgres's user can reach, in the first
// temporary folder that allows it. The pattern is as for os.MkdirTemp.
func (p *Postgres) TempDir(ctx context.Context, pattern string) (string, error) {
	parents := []string{os.TempDir(), "/var/tmp", "/tmp"}
	for _, parent := range parents {
		if !p.canReach(ctx, parent) {
			continue
		}
		dir, err := os.MkdirTemp(parent, pattern)
		if err != nil {
			return "", err
		}
		return dir, os.Chmod(dir, 0o711)
	}
	return "", errors.Join(ctx.Err(), fmt.Errorf("the user that runs Postgres can reach none of %q", parents))
}

// canReach runs a program in dir as Postgres's user, because file modes do not show ACLs.
func (p *Postgres) canReach(ctx context.Context, dir string) bool {
	if p.account == nil {
		return true
	}
	_, err := p.run(ctx, dir, "postgres", "--version")
	return err == nil
}

func (p *Postgres) program(name string) string {
	return filepath.Join(p.binDir, name)
}

// run runs one of the programs in dir to its end and returns its output.
func (p *Postgres) run(ctx context.Context, dir, name string, args ...string) (string, error) {
	runtime.LockOSThread() // see startChild
	defer runtime.UnlockOSThread()

	cmd := exec.CommandContext(ctx, p.program(name), args...)
	cmd.Dir, cmd.Env = dir, postgresEnv()
	cmd.SysProcAttr = childAttributes(p.account, syscall.SIGKILL)
	cmd.Cancel = func() error { return killTree(cmd.Process.Pid) }
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", errors.Join(ctx.Err(), fmt.Errorf("run %s: %w\n%s", cmd.Path, err, bytes.TrimSpace(output)))
	}
	return string(output), nil
}

// chownTree gives a tree to the user that runs Postgres. The top goes last, so that
// this user cannot change the tree during the walk.
func (p *Postgres) chownTree(root string) error {
	if p.account == nil {
		return nil
	}
	uid, gid := int(p.account.Uid), int(p.account.Gid)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		return os.Lchown(path, uid, gid)
	})
	if err != nil {
		return err
	}
	return os.Lchown(root, uid, gid)
}

// postgresEnv keeps PG* variables and voucherd's secrets from the server.
// Without a valid locale it does not start on macOS.
func postgresEnv() []string {
	env := []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func pingPostgres(ctx context.Context, address string) error {
	db, err := sql.Open("postgres", fmt.Sprintf("%s&connect_timeout=%.0f", address, probeTimeout.Seconds()))
	if err != nil {
		return err
	}
	defer db.Close()
	err = db.PingContext(ctx)
	const invalidAuthorization = "28"
	if refusal, ok := errors.AsType[*pq.Error](err); ok && refusal.Code.Class() == invalidAuthorization {
		return fmt.Errorf("%w: %w", errLoginRefused, err)
	}
	return err
}

// releaseSharedMemory frees the System V segment that a killed server could not.
// macOS has only 32 of them. A failure costs no more than that segment.
func releaseSharedMemory(lockFile string) {
	const segmentLine = 6
	text, _ := os.ReadFile(lockFile)
	lines := strings.Split(string(text), "\n")
	if len(lines) <= segmentLine {
		return
	}
	var key, id int
	if _, err := fmt.Sscan(lines[segmentLine], &key, &id); err == nil {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	}
}
