package bench

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// debianZooKeeper names the jars that it needs in its manifest.
const debianZooKeeper = "/usr/share/java/zookeeper.jar"

// startZooKeeper runs one server, which syncs every write as it does by default, and returns its address.
func startZooKeeper(b *testing.B) string {
	dir, port := b.TempDir(), testkit.FreePort(b)
	config := filepath.Join(dir, "zoo.cfg")
	// The admin server would listen on every interface.
	settings := fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\ntickTime=2000\nadmin.enableServer=false\n", dir, port)
	rig.Check(b, os.WriteFile(config, []byte(settings), 0o600))

	classPath := cmp.Or(os.Getenv("ZOOKEEPER_CLASSPATH"), debianZooKeeper)
	server := exec.Command("java", "-cp", classPath, "org.apache.zookeeper.server.ZooKeeperServerMain", config)
	var output strings.Builder
	server.Stdout, server.Stderr = &output, &output
	rig.Check(b, server.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = server.Wait() // It ends only by a kill or a failure, and its output says which.
	}()
	b.Cleanup(func() {
		_ = server.Process.Kill() // It may have ended.
		<-ended
	})

	address := fmt.Sprint("127.0.0.1:", port)
	testkit.Eventually(b, "ZooKeeper to serve", func() bool {
		select {
		case <-ended:
			b.Fatalf("ZooKeeper has ended; `scripts/require.sh zookeeper` installs it:\n%s", &output)
		default:
		}
		return zooKeeperServes(address)
	})
	warmUpZooKeeper(b, address)
	return address
}

// warmUpZooKeeper takes other locks for a while, or a run would measure Java's compiler.
func warmUpZooKeeper(b *testing.B, address string) {
	const locks, lasts = 16, 3 * time.Second
	conn, _, err := zk.Connect([]string{address}, 10*time.Second, zk.WithLogInfo(false))
	rig.Check(b, err)
	defer conn.Close()
	var lockers errgroup.Group
	started := time.Now()
	for n := range locks {
		lockers.Go(func() error {
			lock := zk.NewLock(conn, fmt.Sprint("/warm-up-", n), zk.WorldACL(zk.PermAll))
			for time.Since(started) < lasts {
				if err := lock.Lock(); err != nil {
					return err
				}
				if err := lock.Unlock(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	rig.Check(b, lockers.Wait())
}

// zooKeeperServes asks for the server's state, since it listens before it takes sessions.
func zooKeeperServes(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second)) // Any failure here leaves the state empty.
	_, _ = io.WriteString(conn, "srvr")
	state, _ := io.ReadAll(conn)
	return strings.Contains(string(state), "Mode: standalone")
}
