package devstack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// errNotInstalled is wrapped by an error that names a missing server and the
// command that installs it.
var errNotInstalled = errors.New("not installed")

// packageNames are what each package manager calls a program.
type packageNames struct{ apt, dnf, brew string }

var (
	redisPackages    = packageNames{apt: "redis-server", dnf: "redis", brew: "redis"}
	postgresPackages = packageNames{apt: "postgresql", dnf: "postgresql-server", brew: "postgresql@17"}
)

func notInstalled(program string, packages packageNames) error {
	return fmt.Errorf("%s is %w; install it with `%s`", program, errNotInstalled, packages.installCommand())
}

func (p packageNames) installCommand() string {
	if runtime.GOOS == "darwin" {
		return "brew install " + p.brew
	}
	sudo := "sudo "
	if os.Geteuid() == 0 {
		sudo = ""
	}
	if _, err := exec.LookPath("dnf"); err == nil {
		return sudo + "dnf install " + p.dnf
	}
	return sudo + "apt-get install " + p.apt
}

// findTestProgram finds a server that only tests run. Debian keeps these off an ordinary user's PATH.
func findTestProgram(name string) (string, error) {
	if path := firstProgram(name, "/usr/sbin/"+name); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%s is %w; install it with `scripts/require.sh %[1]s`", name, errNotInstalled)
}

// firstProgram returns the path of the first candidate that can be run, or "" if none can.
func firstProgram(candidates ...string) string {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}
