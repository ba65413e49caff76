package devstack

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
%s
`

// StartPgBouncer runs PgBouncer in transaction mode in front of the database at the URL. It refuses
// root as Postgres does, so it runs as the same user, who must be able to reach config.Dir.
func (p *Postgres) StartPgBouncer(ctx context.Context, config Config, databaseURL string) (*Server, error) {
	program, err := findTestProgram("pgbouncer")
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	password, _ := address.User.Password()
	for name, text := range map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgBouncerConfig, address.Hostname(), address.Port(), loopback, config.Port, strings.Join(config.Settings, "\n")),
		"users.txt":     fmt.Sprintf("%q %q\n", address.User.Username(), password),
	} {
		path := filepath.Join(config.Dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
		if err := p.chownTree(path); err != nil {
			return nil, err
		}
	}
	address.Host = loopbackAddr(config.Port)
	server := &Server{
		name:         "PgBouncer",
		url:          address.String(),
		port:         config.Port,
		dir:          config.Dir,
		program:      program,
		args:         []string{"pgbouncer.ini"},
		env:          postgresEnv(),
		account:      p.account,
		stopSignal:   syscall.SIGINT,
		orphanSignal: syscall.SIGKILL,
		probe:        func(ctx context.Context) error { return pingPostgres(ctx, address.String()) },
	}
	return server.startNew(ctx)
}
