package settlement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

// history is a log with chosen times, to be imported. Its orders carry no price, like those of the first release.
type history struct {
	events []plannedEvent
	orders int
}

type plannedEvent struct {
	voucherID, eventType string
	at                   time.Time
	// fields are further members of the event's JSON.
	fields string
}

func (h *history) create(voucherID string, price terms) {
	shopID, _ := json.Marshal(price.ShopID) // A string always encodes.
	h.events = append(h.events, plannedEvent{voucherID, "VoucherCreated", time.Unix(1, 0), fmt.Sprintf(
		`"terms":{"kind":"ordinary","shop_id":%s,"title":"T","subtitle":"","rules":"","pay_value":%d,"actual_value":0,"currency":%q,`+
			`"stock":null,"per_user_limit":null,"begins_at":null,"ends_at":null,"pay_within":null,"paused":false}`,
		shopID, price.PayValue, price.Currency)})
}

// order places an order, and takes each further step a pause after the one before.
func (h *history) order(voucherID string, at time.Time, pause time.Duration, steps ...string) {
	h.orders++
	for _, eventType := range append([]string{"VoucherOrdered"}, steps...) {
		h.events = append(h.events, plannedEvent{voucherID, eventType, at, fmt.Sprintf(`"order_id":"%d","user_id":"ann"`, h.orders)})
		at = at.Add(pause)
	}
}

// serve imports the history, projects it, and starts an instance.
func (h *history) serve(t *testing.T, d *rig.Deployment, flags ...string) *rig.Instance {
	t.Helper()
	slices.SortStableFunc(h.events, func(a, b plannedEvent) int { return a.at.Compare(b.at) })
	var file bytes.Buffer
	versions := map[string]int{}
	for n, e := range h.events {
		versions[e.voucherID]++
		format := 1
		if e.eventType == undone {
			format = 2
		}
		fmt.Fprintf(&file, `{"format":%d,"type":%q,"voucher_id":%q,"version":%d,"remaining":null,"at":%q,"command_id":"%d",%s}`+"\n",
			format, e.eventType, e.voucherID, versions[e.voucherID], e.at.UTC().Format(time.RFC3339Nano), n+1, e.fields)
	}
	fmt.Fprintf(&file, `{"end":true,"events":%d}`+"\n", len(h.events))
	path := filepath.Join(t.TempDir(), "history.jsonl")
	rig.Check(t, os.WriteFile(path, file.Bytes(), 0o600))
	d.MustRun(0, "log", "import", path)

	api := d.Serve(flags...)
	d.AwaitProjected(h.events[len(h.events)-1].voucherID)
	return api
}

const paid, refunded, redeemed, undone = "OrderPaid", "OrderRefunded", "OrderRedeemed", "OrderUnredeemed"

// clockChanges has zones, and a moment at which their clocks were changed.
var clockChanges = []struct{ zone, at string }{
	{"Europe/Berlin", "2025-03-30T01:00:00Z"},
	{"Europe/Berlin", "2025-10-26T01:00:00Z"},
	{"Australia/Lord_Howe", "2025-04-05T15:00:00Z"}, // By half an hour.
	{"America/Santiago", "2025-04-06T03:00:00Z"},    // From midnight back to 23:00.
	{"America/Santiago", "2025-09-07T04:00:00Z"},    // Over midnight.
	{"America/Havana", "2025-11-02T05:00:00Z"},      // From 01:00 back to midnight.
}

// busyYear has orders of every fate, a quarter of an hour apart, on the days around each of clockChanges.
// Each is placed at a quarter hour or a microsecond before it.
func busyYear(t *testing.T) *history {
	h := &history{}
	vouchers := []string{"dinner", "lunch", "tea", "gift", "yacht", "nobodys"}
	for n, price := range []terms{{"A", 8000, "CNY"}, {"A", 2500, "CNY"}, {"A", 300, "EUR"}, {"a", 0, "CNY"}, {"B", 1<<53 - 1, "INR"}, {"", 7, ""}} {
		h.create(vouchers[n], price)
	}
	fates := [][]string{
		{"OrderCancelled"}, {paid}, {paid}, {paid, refunded}, {paid, redeemed}, {paid, redeemed, undone},
		{paid, redeemed, undone, redeemed}, {paid, redeemed, undone, refunded},
	}
	pauses := []time.Duration{0, 0, 15 * time.Minute, 7 * time.Hour, 26 * time.Hour}
	random := rand.New(rand.NewPCG(1, 2))
	for _, change := range clockChanges {
		for offset := -26 * time.Hour; offset <= 26*time.Hour; offset += 15 * time.Minute {
			at := moment(t, change.at).Add(offset - time.Duration(random.IntN(2))*time.Microsecond)
			h.order(vouchers[random.IntN(len(vouchers))], at, pauses[random.IntN(len(pauses))], fates[random.IntN(len(fates))]...)
		}
	}
	return h
}

func zones(t *testing.T) []*time.Location {
	t.Helper()
	zones := []*time.Location{time.FixedZone("+05:30", 330*60), time.FixedZone("-09:30", -570*60)}
	for _, name := range []string{
		"UTC", "Asia/Kolkata", "Asia/Kathmandu", "Pacific/Kiritimati", "Etc/GMT+12",
		"Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "America/Havana",
	} {
		zones = append(zones, zoneNamed(t, name))
	}
	return zones
}

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	rig.Check(t, err)
	return zone
}
