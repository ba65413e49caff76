package till

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/testkit/rig"
)

// importChangedSale imports the voucher v with so many events. Those at the given versions are changes, and the others orders.
func importChangedSale(t *testing.T, d *rig.Deployment, events int64, changedAt map[int64]bool) {
	terms := domain.Terms{Kind: domain.Flash, Title: "t", Stock: 1_000_000, PerUserLimit: 1}
	remaining := terms.Stock
	var export []byte
	for version := int64(1); version <= events; version++ {
		event := domain.Event{VoucherID: "v", Version: version, At: domain.Time(1767225600_000000 + version), CommandID: domain.ID(version)}
		switch {
		case version == 1:
			event.Type, event.Terms = domain.VoucherCreated, &terms
		case changedAt[version]:
			terms.Title = fmt.Sprint("title ", version)
			event.Type, event.Terms = domain.VoucherChanged, &terms
		default:
			remaining--
			event.Type, event.OrderID, event.UserID = domain.VoucherOrdered, event.CommandID, fmt.Sprint("buyer-", version)
		}
		event.Remaining = remaining
		export = fmt.Appendf(export, "%s\n", eventstore.Encode(&event))
	}
	file := filepath.Join(d.Dir, "log.jsonl")
	rig.Check(t, os.WriteFile(file, fmt.Appendf(export, `{"end":true,"events":%d}`, events), 0o600))
	d.MustRun(0, "log", "import", file)
}

func TestChangesArePickedOutOfALongHistory(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		// More changes than a page holds, and then more orders than one search reads.
		changedAt, want := map[int64]bool{}, []int64{1}
		for version := int64(2); version <= 50; version += 2 {
			changedAt[version], want = true, append(want, version)
		}
		changedAt[20_100], want = true, append(want, 20_100)
		importChangedSale(t, d, 20_110, changedAt)
		api := d.Serve("--roles", "api")

		read := func(query string) (versions []int64, pages int) {
			for cursor := ""; cursor != "null"; pages++ {
				reply := rig.Retry(func() rig.Reply {
					return api.Do(rig.Request{Path: "/v1/vouchers/v/changes?" + query + "&cursor=" + cursor, Key: rig.AdminKey})
				}).Want(t, "200")
				var items []struct{ Version int64 }
				rig.Check(t, json.Unmarshal([]byte(reply.Get("items")), &items))
				for _, item := range items {
					versions = append(versions, item.Version)
				}
				cursor = reply.Get("next")
			}
			return versions, pages
		}
		all, pages := read("after=0")
		rig.Equal(t, "the changes", fmt.Sprint(all), fmt.Sprint(want))
		rig.Equal(t, "pages", pages, 3)
		late, _ := read("after=46&limit=1")
		rig.Equal(t, "the late changes", fmt.Sprint(late), "[48 50 20100]")
		none, _ := read("after=20100")
		rig.Equal(t, "changes after the last", len(none), 0)
	})
}
