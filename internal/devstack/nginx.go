package devstack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"voucherd/deploy"
)

const nginxConfigFile = "nginx.conf"

// StartNginx runs nginx from deploy/nginx.conf on a loopback port, in front of the two instances
// at the given host:port. Under root its workers run as another user, who must be able to reach dir.
func StartNginx(ctx context.Context, dir string, port int, first, second string) (*Server, error) {
	program, err := findTestProgram("nginx")
	if err != nil {
		return nil, err
	}
	addr := loopbackAddr(port)
	if err := writeNginxConfig(dir, map[string]string{"127.0.0.1:8080": addr, "127.0.0.1:8081": first, "127.0.0.1:8082": second}); err != nil {
		return nil, err
	}
	server := &Server{
		name:         "nginx",
		url:          "http://" + addr,
		port:         port,
		dir:          dir,
		program:      program,
		args:         []string{"-p", dir, "-c", nginxConfigFile, "-g", "daemon off;"},
		stopSignal:   syscall.SIGTERM,
		orphanSignal: syscall.SIGTERM, // unlike SIGKILL, it takes the workers along
		probe: func(ctx context.Context) error {
			return expectLine(ctx, addr, "GET /healthz HTTP/1.0\r\nHost: "+addr+"\r\n\r\n", "HTTP/1.1 ")
		},
	}
	return server.startNew(ctx)
}

// writeNginxConfig fails on an address that the file lacks, which would leave nginx pointing at
// somebody else's port.
func writeNginxConfig(dir string, addresses map[string]string) error {
	base, err := deploy.Configs.ReadFile(nginxConfigFile)
	if err != nil {
		return err
	}
	text := string(base)
	for example, actual := range addresses {
		if !strings.Contains(text, example) {
			return fmt.Errorf("deploy/%s does not name %s", nginxConfigFile, example)
		}
		text = strings.ReplaceAll(text, example, actual)
	}
	return os.WriteFile(filepath.Join(dir, nginxConfigFile), []byte(text), 0o600)
}
