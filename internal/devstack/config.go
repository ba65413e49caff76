package devstack

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"voucherd/deploy"
)

const loopback = "127.0.0.1"

// Config says where a server runs and how it differs from its file in deploy/.
type Config struct {
	// Dir holds the server's data, config and log. It is made when missing.
	Dir string
	// Port is the loopback port to listen on.
	Port int
	// Settings are lines added to the config file; for Postgres, "name=value".
	Settings []string
	// Args are added to a child process's command line.
	Args []string
}

func loopbackAddr(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}

// writeFile puts deploy/name and the extra settings into c.Dir under that name.
func (c Config) writeFile(name string) error {
	base, err := deploy.Configs.ReadFile(name)
	if err != nil {
		return fmt.Errorf("read the embedded %s: %w", name, err)
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	text := string(base) + "\n" + strings.Join(c.Settings, "\n") + "\n"
	return os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o600)
}
