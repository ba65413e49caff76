package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
)

// postgresBinDirs are where packages put the server's programs, off the PATH.
var postgresBinDirs = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var postgresMajorPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Postgres is a set of Postgres programs and the user that runs them.
type Postgres struct {
	binDir  string
	major   int
	account *syscall.Credential // nil unless this process is root, which Postgres refuses
}

// FindPostgres returns the Postgres on the PATH, or else the newest one in the
// usual places. It passes over any that its user cannot run.
func FindPostgres(ctx context.Context) (*Postgres, error) {
	account, err := unprivilegedAccount()
	if err != nil {
		return nil, err
	}
	if program, err := exec.LookPath("postgres"); err == nil {
		if found, err := inspectPostgres(ctx, program, account); err == nil {
			return found, nil
		}
	}
	var candidates []*Postgres
	for _, place := range postgresBinDirs {
		programs, _ := filepath.Glob(filepath.Join(place, "postgres")) // fails only on a malformed pattern
		for _, program := range programs {
			if found, err := inspectPostgres(ctx, program, account); err == nil {
				candidates = append(candidates, found)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(candidates) == 0 {
		return nil, notInstalled("Postgres", postgresPackages)
	}
	return slices.MaxFunc(candidates, func(a, b *Postgres) int { return cmp.Compare(a.major, b.major) }), nil
}

func inspectPostgres(ctx context.Context, program string, account *syscall.Credential) (*Postgres, error) {
	// A link on the PATH may stand apart from initdb and psql.
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	p := &Postgres{binDir: filepath.Dir(program), account: account}
	if _, err := os.Stat(p.program("initdb")); err != nil {
		return nil, err
	}
	version, err := p.run(ctx, "/", "postgres", "--version")
	if err != nil {
		return nil, err
	}
	match := postgresMajorPattern.FindStringSubmatch(version)
	if match == nil {
		return nil, fmt.Errorf("%s calls itself %q", program, version)
	}
	p.major, err = strconv.Atoi(match[1])
	return p, err
}

// unprivilegedAccount is whom root runs Postgres as; for anyone else it is nil.
func unprivilegedAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		if uidErr == nil && gidErr == nil {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New(`found no user "postgres" or "nobody" to run Postgres, which refuses to run as root`)
}
