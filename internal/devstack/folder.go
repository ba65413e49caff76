package devstack

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"voucherd/internal/atomicfile"
)

const (
	stateFileName      = "stack.json"
	folderLockFileName = "stack.lock"

	natsDirName     = "nats"
	logRedisDirName = "log-redis"
	redisDirName    = "redis"
	postgresDirName = "postgres"
)

// defaultPorts lets the nats CLI work without --server. Redis and Postgres avoid
// theirs, where other programs on the machine expect servers of their own.
var defaultPorts = map[string]int{natsDirName: 4222}

// folder is a data folder that this process has locked.
type folder struct {
	path  string // absolute, without links
	lock  *flock.Flock
	state folderState
}

// folderState is what a data folder remembers from one start to the next.
type folderState struct {
	Ports            map[string]int `json:"ports"`
	PostgresPassword string         `json:"postgres_password"`
	// PostgresHome is set when Postgres's data had to go outside the folder.
	PostgresHome string `json:"postgres_home,omitempty"`
}

func openFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("no data folder was given")
	}
	path, err := makeFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	// The kernel drops this lock with its holder, so kill -9 leaves nothing to clear.
	lock := flock.New(filepath.Join(path, folderLockFileName))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another `voucherd dev` is using %s; stop it, or give this one its own folder with --data", path)
	}
	f := &folder{path: path, lock: lock}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func makeFolder(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	// Under root, Postgres's user has to pass through. What is inside is private.
	if err := os.MkdirAll(path, 0o711); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (f *folder) close() error { return f.lock.Close() }

func (f *folder) join(name string) string { return filepath.Join(f.path, name) }

func (f *folder) load() error {
	f.state = folderState{Ports: map[string]int{}, PostgresPassword: rand.Text()}
	text, err := os.ReadFile(f.join(stateFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &f.state); err != nil || f.state.Ports == nil {
		return fmt.Errorf("%s is damaged; delete it and %s, which loses no event", f.join(stateFileName), f.join(postgresDirName))
	}
	return nil
}

func (f *folder) save() error {
	return atomicfile.Write(f.join(stateFileName), func(file io.Writer) error {
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", "  ")
		return encoder.Encode(f.state)
	})
}

// checkBroker refuses a broker other than the one whose log is in the folder.
func (f *folder) checkBroker(broker string) error {
	for other, logDir := range map[string]string{BrokerJetStream: natsDirName, BrokerRedis: logRedisDirName} {
		if other != broker && exists(f.join(logDir)) {
			return fmt.Errorf("%s was made with --broker %s, and --broker %s would start from an empty log beside its events; "+
				"use --broker %[2]s, or another folder with --data (`voucherd log export` and `log import` move the events)",
				f.path, other, broker)
		}
	}
	return nil
}

// config places a server in its own subfolder, on the port that it had last
// time. Failing that it gets its default port, if it has one, or else any.
func (f *folder) config(name string) (Config, error) {
	const anyPort = 0
	candidates := slices.DeleteFunc([]int{f.state.Ports[name], defaultPorts[name]}, func(port int) bool { return port == 0 })
	var err error
	for _, candidate := range append(candidates, anyPort) {
		var port int
		if port, err = tryPort(candidate); err == nil {
			f.state.Ports[name] = port
			return Config{Dir: f.join(name), Port: port}, f.save()
		}
	}
	return Config{}, fmt.Errorf("find a port for %s: %w", name, err)
}
