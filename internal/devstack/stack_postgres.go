package devstack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Postgres's home holds one server folder for each major version that has run,
// since none can read another's data.

func (s *Stack) startPostgres(ctx context.Context) error {
	postgres, err := FindPostgres(ctx)
	if errors.Is(err, errNotInstalled) {
		postgres, err = fetchPostgres(ctx, s.logger)
	}
	if err != nil {
		return err
	}
	home, err := s.postgresHome(ctx, postgres)
	if err != nil {
		return fmt.Errorf("make a folder for Postgres: %w", err)
	}
	// The password has to be on disk before a cluster that depends on it.
	if err := s.folder.save(); err != nil {
		return err
	}
	dir := filepath.Join(home, strconv.Itoa(postgres.major))
	if err := s.stopOtherVersions(home, dir); err != nil {
		return err
	}
	password := s.folder.state.PostgresPassword
	if err := postgres.Init(ctx, dir, password); err != nil {
		return fmt.Errorf("set up Postgres: %w", err)
	}
	server, err := s.startChild(ctx, postgresDirName, dir, func(ctx context.Context, config Config) (*Server, error) {
		return postgres.Start(ctx, config, password)
	})
	if err != nil {
		if ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("%w\nPostgres is rebuilt from the log, so it is safe to delete %s and start again", err, dir)
	}
	s.PostgresURL, s.PSQL = server.URL(), firstProgram(postgres.program("psql"), "psql")
	return nil
}

func (s *Stack) postgresHome(ctx context.Context, postgres *Postgres) (string, error) {
	state := &s.folder.state
	if postgres.canReach(ctx, s.folder.path) {
		state.PostgresHome = ""
		return s.folder.join(postgresDirName), mkdirSearchable(s.folder.join(postgresDirName))
	}
	// The name's fixed part keeps a copy of the data folder from sharing this home.
	// Its random part keeps other users from making it first, and gives a data
	// folder that was deleted and made again an empty read model for its empty log.
	pathHash := sha256.Sum256([]byte(s.folder.path))
	prefix := fmt.Sprintf("voucherd-postgres-%x-", pathHash[:6])
	if !strings.HasPrefix(filepath.Base(state.PostgresHome), prefix) || !isOwnFolder(state.PostgresHome) {
		home, err := postgres.TempDir(ctx, prefix)
		if err != nil {
			return "", err
		}
		state.PostgresHome = home
	}
	s.notePostgres("its data is in %s, because it cannot run as root and its user cannot reach %s; if that is lost, it is rebuilt from the log",
		state.PostgresHome, s.folder.path)
	return state.PostgresHome, nil
}

// isOwnFolder notices a temporary folder that was cleared away, and then perhaps
// made again by somebody else.
func isOwnFolder(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return false
	}
	const writableByOthers = 0o022
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm()&writableByOthers == 0
}

// stopOtherVersions kills leftover servers of other major versions. Their data stays, with a note.
func (s *Stack) stopOtherVersions(home, current string) error {
	entries, err := os.ReadDir(home)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		dir := filepath.Join(home, entry.Name())
		if dir == current || !exists(filepath.Join(dir, clusterDirName)) {
			continue
		}
		if err := killLeftover(dir); err != nil {
			return err
		}
		s.notePostgres("version %s cannot read the data of version %s, so it has its own, rebuilt from the log; %s can be deleted",
			filepath.Base(current), entry.Name(), dir)
	}
	return nil
}

func (s *Stack) notePostgres(format string, args ...any) {
	if s.PostgresNote != "" {
		s.PostgresNote += "; "
	}
	s.PostgresNote += fmt.Sprintf(format, args...)
}
