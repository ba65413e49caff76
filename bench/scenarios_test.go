package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"voucherd/internal/testkit/rig"
)

const (
	ceiling          = "ceiling"
	onJetStream      = "voucherd-jetstream"
	onRedisStreams   = "voucherd-redis"
	onCluster        = "voucherd-cluster"
	underZooKeeper   = "zookeeper-lock"
	plentiful        = 100_000_000
	connections      = 1000
	tokensPerRunTime = 50_000 // a second; more than are ever accepted
)

// designs are the rows of the comparison.
var designs = []struct{ name, label string }{
	{onJetStream, "voucherd, JetStream"},
	{onCluster, "voucherd, three NATS nodes"},
	{onRedisStreams, "voucherd, Redis Streams"},
	{"for-update", "SELECT … FOR UPDATE"},
	{"by-version", "Optimistic, by version"},
	{"by-stock", "Optimistic, by stock > 0"},
	{"redis-lock", "Redis lock around the transaction"},
	{"row-lock", "A unique row as that lock"},
	{underZooKeeper, "ZooKeeper as that lock"},
	{"memory", "Lua, in-memory queue"},
	{"list", "Lua, Redis List"},
	{"pubsub", "Lua, Pub/Sub"},
	{"stream", "Lua, Redis Stream, one by one"},
	{"stream-batches", "Lua, Redis Stream, in batches"},
}

type scenario struct {
	name string
	run  func(b *testing.B, f figures, name string)
}

func scenarios(t tools) []scenario {
	oneService := func(b *testing.B, f figures, name string) { measureDesign(b, f, name, startService(b, t, name)) }
	all := []scenario{
		{ceiling, oneService},
		{onJetStream, oneService},
		{"waiting", measureList},
		{"tokens", func(b *testing.B, f figures, name string) {
			_, i := startVoucherd(b, rig.JetStream, 1, plentiful)
			f.add(b, name, answered, wrk(b, load{url: i.URL, tokens: t.tokens}).accepted())
		}},
		{"dead-endpoint", measureDeadEndpoint},
		{"lone-order", measureLoneOrder},
		{"hundred-thousand", func(b *testing.B, f figures, name string) { measureHistory(b, f, name, 100_000, 1) }},
	}
	for _, d := range designs[1:] {
		all = append(all, scenario{d.name, oneService})
	}
	return all
}

// tools are the files that all runs share.
type tools struct{ baseline, tokens string }

func prepare(b *testing.B) tools {
	dir := b.TempDir()
	t := tools{baseline: filepath.Join(dir, "baseline"), tokens: filepath.Join(dir, "tokens")}
	if output, err := exec.Command("go", "build", "-o", t.baseline, "./baseline").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	writeLines(b, t.tokens, int(runTime.Seconds()*tokensPerRunTime), func(n int) string { return rig.Token(b, buyerID(n)) })
	return t
}

func writeLines(b *testing.B, path string, count int, line func(n int) string) {
	file, err := os.Create(path)
	rig.Check(b, err)
	out := bufio.NewWriter(file)
	for n := range count {
		fmt.Fprintln(out, line(n))
	}
	rig.Check(b, out.Flush())
	rig.Check(b, file.Close())
}

func measureDesign(b *testing.B, f figures, name string, s *service) {
	if name != ceiling {
		rig.Check(b, s.db.Ping()) // So that the count does not wait for a connection.
	}
	result := wrk(b, load{url: s.url})
	took := time.Since(result.started)
	if name != ceiling {
		f.add(b, name, stored, float64(s.rows(b))/took.Seconds())
	}
	f.add(b, name, answered, result.accepted())
	f.add(b, name, p99, result.p99.Seconds()*1000)
}

// measureLoneOrder times an order, a redemption by code, a bare publish and a bare script call in turn, each after the same pause.
func measureLoneOrder(b *testing.B, f figures, name string) {
	const samples, idle = 40, 60 * time.Millisecond
	d, i := startVoucherd(b, rig.JetStream, 1, plentiful)
	js, gate, script := d.JetStream(), d.Redis(d.RedisURL), redis.NewScript(`return redis.call('INCR', KEYS[1])`)
	_, err := js.CreateStream(b.Context(), natsjs.StreamConfig{Name: "REFERENCE", Subjects: []string{"reference"}})
	rig.Check(b, err)
	i.Create(fmt.Sprintf(`{"id":"coded","title":"t","stock":%d,"shop_id":"A","payment":"none","codes":"generated"}`, samples))
	var codes []string
	for n := range samples {
		codes = append(codes, i.Order("coded", fmt.Sprint(n)).Want(b, "201").Get("code"))
	}
	till := d.StaffToken("till", "till-1", "A")
	timings := map[string][]float64{}
	timed := func(what string, call func()) {
		time.Sleep(idle)
		started := time.Now()
		call()
		timings[what] = append(timings[what], time.Since(started).Seconds()*1000)
	}
	for n := range samples {
		timed("order", func() { i.Order("v1", fmt.Sprint(n)).Want(b, "201") })
		timed("redemption", func() {
			body := fmt.Sprintf(`{"code":%q,"reference":"receipt-%d"}`, codes[n], n)
			i.Do(rig.Request{Method: http.MethodPost, Path: "/v1/redemptions", Key: till, Body: body}).Want(b, "200")
		})
		timed("publish", func() {
			_, err := js.Publish(b.Context(), "reference", make([]byte, 200))
			rig.Check(b, err)
		})
		timed("script", func() { rig.Check(b, script.Run(b.Context(), gate, []string{"reference"}).Err()) })
	}
	for what, values := range timings {
		slices.Sort(values)
		f.add(b, name, what+"-"+millis, values[len(values)/2])
	}
}

// measureCrowd is the sale that voucherd is made for, judged by its own loadtest.
func measureCrowd(b *testing.B, f figures) {
	_, i := startVoucherd(b, rig.JetStream, 0, 0)
	peak := watchMemory(i.PID())
	result := rig.Run(b, "", "loadtest", "--url", i.URL, "--stock", "10000", "--users", "500000", "--connections", fmt.Sprint(connections),
		"--admin-key", rig.AdminKey, "--service-key", rig.ServiceKey)
	if result.Exit != 0 {
		b.Log(result)
	}
	f.add(b, "crowd", exitStatus, float64(result.Exit))
	f.add(b, "crowd", megabytes, peak())
}
