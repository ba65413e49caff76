package testkit

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

const natsCLIPackage = "github.com/nats-io/natscli/nats@v0.5.0"

// packageDir is read before any test can change the working directory.
var packageDir, _ = os.Getwd()

var (
	voucherdBinary   = sync.OnceValues(buildVoucherd)
	natsCLIBinary    = sync.OnceValues(installNATSCLI)
	natsServerBinary = sync.OnceValues(func() (string, error) { return runGo(nil, "tool", "-n", "nats-server") })
)

// Binary returns the path of voucherd, built once for this test binary and with
// the race detector if that has it. VOUCHERD_TEST_BINARY names one to use instead.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("VOUCHERD_TEST_BINARY"); path != "" {
		return path
	}
	requireMain(t)
	path, err := voucherdBinary()
	check(t, err)
	return path
}

// NATSCLI returns the path of the nats CLI, which it installs into bin/ when missing.
func NATSCLI(t testing.TB) string {
	t.Helper()
	path, err := natsCLIBinary()
	check(t, err)
	return path
}

// natsServerPath returns the path of nats-server, at the version in go.mod.
func natsServerPath(t testing.TB) string {
	t.Helper()
	path, err := natsServerBinary()
	check(t, err)
	return path
}

func buildVoucherd() (string, error) {
	dir, err := os.MkdirTemp("", "binary-")
	if err != nil {
		return "", err
	}
	removeAtExit(dir)
	path := filepath.Join(dir, "voucherd")
	_, err = runGo(nil, "build", fmt.Sprintf("-race=%t", RaceEnabled), "-o", path, "voucherd/cmd/voucherd")
	return path, err
}

func installNATSCLI() (string, error) {
	return keptProgram("nats", func(path string) error {
		_, err := runGo([]string{"GOBIN=" + filepath.Dir(path)}, "install", natsCLIPackage)
		return err
	})
}

// keptProgram returns the path of a program under bin/, and builds it if it is missing. That suits
// only a program whose source never changes.
func keptProgram(name string, build func(path string) error) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Another test binary may be writing the file.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, build(path)
}

func moduleRoot() (string, error) {
	goMod, err := runGo(nil, "env", "GOMOD")
	return filepath.Dir(goMod), err
}

func runGo(env []string, args ...string) (string, error) {
	return runProgram(env, "go", args...)
}

func runProgram(env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = packageDir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
