package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

var (
	slowReaders  = flag.Int("slow-readers", 40, "how many clients ask for a long list and do not read it")
	longVouchers = flag.Int("long-vouchers", 120, "how many vouchers of 60 KB that list has")
)

// follow returns all items of a list, and the size of its largest page.
func (s shop) follow(t *testing.T, path string) (items []item, largest int) {
	t.Helper()
	for cursor := ""; ; {
		body := s.get(path+"&cursor="+cursor, rig.AdminKey).Want(t, "200").Body
		page := parse[struct {
			Items []item
			Next  string
		}](t, body)
		items, largest = append(items, page.Items...), max(largest, len(body))
		if cursor = page.Next; cursor == "" {
			return items, largest
		}
	}
}

// stall asks for a path, and returns a function that waits for the reply to begin. Nobody reads the rest.
func (s shop) stall(t *testing.T, path string) (awaitStatus func() string) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	// Asked several times over, so that the replies are more than the kernel will buffer.
	_, err = io.WriteString(conn, strings.Repeat("GET "+path+" HTTP/1.1\r\nHost: voucherd\r\n\r\n", 3))
	rig.Check(t, err)
	return func() string {
		status, err := bufio.NewReader(conn).ReadString('\n')
		rig.Check(t, err)
		return strings.TrimSpace(status)
	}
}

// peakHeapMB is the most that the heap has held. Resident memory would count the race detector's too.
func (s shop) peakHeapMB(t *testing.T) int {
	t.Helper()
	_, line, _ := strings.Cut(string(s.get("/metrics", rig.AdminKey).Body), "\ngo_memstats_heap_sys_bytes ")
	var size float64
	_, err := fmt.Sscan(line, &size)
	rig.Check(t, err)
	return int(size) >> 20
}

func TestSlowReadersOfALongListHoldLittleMemoryAndNoStore(t *testing.T) {
	d := rig.AnyBroker(t)
	writer := d.Serve()
	var ids []string
	for n := range *longVouchers {
		ids = append(ids, fmt.Sprintf("long-%04d", n))
		writer.Create(fmt.Sprintf(`{"id":%q,"title":"t","stock":1,"rules":%q}`, ids[n], strings.Repeat("规", 20_000)))
	}
	d.AwaitProjected(ids[len(ids)-1])
	s := shop{d.Serve("--roles", "api")}
	const list = "/v1/vouchers?limit=1000"
	s.get(list, "").Want(t, "200")
	before := s.peakHeapMB(t)

	var readers []func() string
	for range *slowReaders {
		readers = append(readers, s.stall(t, list))
	}
	statuses := map[string]int{}
	for _, awaitStatus := range readers {
		statuses[awaitStatus()]++
	}
	items, _ := s.follow(t, list)
	after := s.peakHeapMB(t)

	t.Logf("%d MB before and %d MB with the readers, who got %v", before, after, statuses)
	if after-before > 200 {
		t.Errorf("the instance has grown from %d MB to %d MB", before, after)
	}
	if !slices.EqualFunc(items, ids, func(got item, id string) bool { return got.ID == id }) {
		t.Errorf("a reader beside them got %v", items)
	}
}

func TestAPageOfLongEventsEndsBySizeAndLosesNone(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		const changes = 20
		s := serve(d)
		s.flash("v", 1, `"rules":"`+strings.Repeat("<", 20_000)+`"`) // Each becomes six bytes.
		for n := range changes {
			s.patch("v", fmt.Sprintf(`{"stock":%d}`, n+2)).Want(t, "200")
		}
		events, largest := s.follow(t, "/v1/vouchers/v/events?limit=1000")
		rig.Equal(t, "events", len(events), changes+1)
		for n, event := range events {
			rig.Equal(t, "version", event.Version, n+1)
		}
		if largest > 2<<20+256<<10 {
			t.Errorf("a page has %d bytes", largest)
		}
	})
}

func longOrderLists(t *testing.T, d *rig.Deployment, s shop) {
	longExport(t, d, s)
	const list = "/v1/orders?voucher_id=long&limit=1000"
	rig.Equal(t, "orders on a page of several pieces", len(parse[[]item](t, []byte(s.get(list, rig.AdminKey).Get("items")))), 1000)
	orders, _ := s.follow(t, list)
	rows := s.export(t, "long")
	if !slices.EqualFunc(orders, rows, func(order item, row []string) bool { return row[0] == `="`+order.ID+`"` }) {
		t.Errorf("the %d orders of the pages differ from the %d of the CSV", len(orders), len(rows))
	}
	s.send(rig.Request{Method: http.MethodHead, Path: list, Key: rig.AdminKey}).Want(t, "200")
}
