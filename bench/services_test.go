package bench

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/shirou/gopsutil/v4/process"

	"voucherd/internal/devstack"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// startPostgres has Postgres's own defaults, where the tests' server trades safety for speed.
func startPostgres(b *testing.B) *devstack.Server {
	return testkit.Postgres(b, "fsync=on", "synchronous_commit=on", "full_page_writes=on", "shared_buffers=128MB")
}

func newDeployment(b *testing.B, broker string) *rig.Deployment {
	d := rig.New(b, broker)
	d.PostgresURL = startPostgres(b).URL()
	return d
}

// startVoucherd serves with default flags, and creates the vouchers v1, v2 and so on.
func startVoucherd(b *testing.B, broker string, vouchers, stock int) (*rig.Deployment, *rig.Instance) {
	d := newDeployment(b, broker)
	i := d.Serve()
	createVouchers(i, vouchers, stock)
	return d, i
}

func createVouchers(i *rig.Instance, vouchers, stock int) {
	for n := range vouchers {
		i.Create(fmt.Sprintf(`{"id":"v%d","title":"t","stock":%d}`, n+1, stock))
	}
}

// voucherNumber reads a field of a voucher live.
func voucherNumber(b *testing.B, i *rig.Instance, voucherID, field string) int64 {
	voucher := rig.Retry(func() rig.Reply { return i.Voucher(voucherID) }).Want(b, "200")
	number, err := strconv.ParseInt(voucher.Get(field), 10, 64)
	rig.Check(b, err)
	return number
}

// service is voucherd or a baseline, as far as the comparison needs them.
type service struct {
	url         string
	db          *sqlx.DB
	table       string
	redis       []*devstack.Server
	kill, start func()
}

func startService(b *testing.B, t tools, design string) *service {
	switch design {
	case onJetStream:
		return voucherdService(startVoucherd(b, rig.JetStream, 1, plentiful))
	case onRedisStreams:
		return voucherdService(startVoucherd(b, rig.RedisStreams, 1, plentiful))
	case onCluster:
		return voucherdService(startOnCluster(b))
	}
	return startBaseline(b, t, design)
}

func voucherdService(d *rig.Deployment, i *rig.Instance) *service {
	s := &service{url: i.URL, db: d.DB(), table: "voucherd.orders", redis: []*devstack.Server{d.Gate}, kill: i.Kill}
	s.start = func() {
		i.Start()
		i.AwaitReady()
	}
	if d.Broker == rig.RedisStreams {
		s.redis = append(s.redis, d.Log)
	}
	return s
}

// withConsumer are the baselines that store their orders in a second process.
var withConsumer = []string{"list", "pubsub", "stream", "stream-batches"}

func startBaseline(b *testing.B, t tools, design string) *service {
	s, args := &service{table: "orders"}, []string{"-design", design}
	if design != ceiling {
		stores := &rig.Deployment{T: b, Gate: testkit.Redis(b), PostgresURL: startPostgres(b).URL()}
		s.db, s.redis = stores.DB(), []*devstack.Server{stores.Gate}
		args = append(args, "-postgres", stores.PostgresURL, "-redis", stores.Gate.Addr())
	}
	if design == underZooKeeper {
		args = append(args, "-zookeeper", startZooKeeper(b))
	}
	var running []*exec.Cmd
	run := func(address string, more ...string) {
		command := exec.Command(t.baseline, slices.Concat(args, more, []string{"-listen", address})...)
		rig.Check(b, command.Start())
		running = append(running, command)
		client := rig.NewClient(b, "http://"+address)
		testkit.Eventually(b, design+" to serve", func() bool { return client.Do(rig.Request{}).Err == nil })
	}
	address := testkit.FreeAddress(b)
	s.url = "http://" + address
	s.kill = func() {
		// The consumer last, so that no order is taken while it alone is gone.
		for _, command := range slices.Backward(running) {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
		running = nil
	}
	s.start = func() {
		if slices.Contains(withConsumer, design) {
			run(testkit.FreeAddress(b), "-consume")
		}
		run(address)
	}
	b.Cleanup(s.kill)
	s.start()
	return s
}

func (s *service) rows(b *testing.B) (count int) {
	rig.Check(b, s.db.Get(&count, "SELECT count(*) FROM "+s.table))
	return count
}

// The faults under which acknowledged orders are counted.
const killService, restartRedis = "kill-service", "restart-redis"

// measureLoss strikes in the middle of a sale, lets the service recover, and looks for each buyer
// who was told "you got one".
func measureLoss(b *testing.B, f figures, t tools, design, fault string) {
	const buyers, strikeAt, strikeBy = 50, 2000, time.Second
	s := startService(b, t, design)
	client := rig.NewClient(b, s.url)
	var mu sync.Mutex
	var buying sync.WaitGroup
	winners, struck := map[string]bool{}, false
	for worker := range buyers {
		buying.Go(func() {
			for n, over := 0, false; !over; n++ {
				user := fmt.Sprint(worker, "-", n)
				won := client.Order("v1", user).Status == http.StatusCreated
				mu.Lock()
				over = struck
				if won {
					winners[user] = true
				}
				mu.Unlock()
			}
		})
	}
	for started, enough := time.Now(), false; !enough; time.Sleep(time.Millisecond) {
		mu.Lock()
		enough = len(winners) >= strikeAt || time.Since(started) > strikeBy
		mu.Unlock()
	}
	if fault == killService {
		s.kill()
	} else {
		for _, server := range s.redis {
			rig.Check(b, server.Kill())
		}
	}
	mu.Lock()
	struck = true
	mu.Unlock()
	if fault == killService {
		s.start()
	} else {
		for _, server := range s.redis {
			rig.Check(b, server.Start(b.Context()))
		}
	}
	buying.Wait()
	f.add(b, design+" "+fault, acked, float64(len(winners)))
	f.add(b, design+" "+fault, lost, float64(s.awaitStored(b, winners)))
}

// awaitStored returns how many winners have no row. It gives up after eight seconds without a new
// one, which is longer than any design takes to recover.
func (s *service) awaitStored(b *testing.B, winners map[string]bool) int {
	missing := len(winners)
	for movedAt := time.Now(); missing > 0 && time.Since(movedAt) < 8*time.Second; time.Sleep(100 * time.Millisecond) {
		var users []string
		rig.Check(b, s.db.Select(&users, "SELECT user_id FROM "+s.table))
		left := len(winners)
		for _, user := range users {
			if winners[user] {
				left--
			}
		}
		if left < missing {
			missing, movedAt = left, time.Now()
		}
	}
	return missing
}

// watchMemory samples a process's resident memory until the result is asked for, in megabytes.
func watchMemory(pid int) func() float64 {
	stop, result := make(chan struct{}), make(chan float64)
	go func() {
		var peak uint64
		for ticker := time.NewTicker(20 * time.Millisecond); ; {
			if memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo(); err == nil {
				peak = max(peak, memory.RSS)
			}
			select {
			case <-stop:
				result <- float64(peak) / 1e6
				return
			case <-ticker.C:
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}
