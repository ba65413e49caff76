package resilience_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

var pooledLists = flag.Int("pooled-lists", 400, "how many lists are read through PgBouncer")

// listedOrders returns a list's orders as sorted "voucher/buyer/status".
func listedOrders(client *rig.Client, query string) (string, error) {
	reply := client.Do(rig.Request{Path: "/v1/orders?" + query, Key: rig.AdminKey})
	var page struct {
		Items []struct {
			VoucherID string `json:"voucher_id"`
			UserID    string `json:"user_id"`
			Status    string
		}
	}
	if reply.Status != 200 || json.Unmarshal(reply.Body, &page) != nil {
		return "", fmt.Errorf("got %s", reply)
	}
	var orders []string
	for _, order := range page.Items {
		orders = append(orders, order.VoucherID+"/"+order.UserID+"/"+order.Status)
	}
	slices.Sort(orders)
	return strings.Join(orders, " "), nil
}

func awaitListed(t *testing.T, client *rig.Client, query, want string) {
	t.Helper()
	testkit.Eventually(t, query+" to list "+want, func() bool {
		got, err := listedOrders(client, query)
		return err == nil && got == want
	})
}

func mustOrder(t *testing.T, client *rig.Client, voucherID, buyer string) (orderID string) {
	t.Helper()
	return rig.Retry(func() rig.Reply { return client.Order(voucherID, buyer, "key-of-"+buyer) }).Want(t, "201").Get("id")
}

func TestEverythingWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	d.PostgresURL = testkit.PgBouncer(t, d.PostgresURL, 4)
	instance := d.Serve() // It migrates through PgBouncer.

	// A voucher and a buyer have one id, so the parameters of either list fit the other's statement.
	instance.Create(`{"id":"1001","title":"Sale","stock":5}`)
	instance.Create(`{"id":"brief","title":"Pay at once","stock":5,"pay_within":"1s"}`)
	paid := mustOrder(t, instance.Client, "1001", "ann")
	d.AwaitProjected("1001")
	rig.Retry(func() rig.Reply { return instance.Step("1001", paid, "pay", `a "quoted", {braced} \N 券`) }).Want(t, "200")
	mustOrder(t, instance.Client, "brief", "1001")
	lists := []struct{ query, want string }{{"voucher_id=1001", "1001/ann/paid"}, {"user_id=1001", "brief/1001/expired"}}
	for _, list := range lists {
		awaitListed(t, instance.Client, list.query, list.want)
	}

	var readers sync.WaitGroup
	var failed, wrong atomic.Int64
	for reader := range 8 {
		readers.Go(func() {
			list := lists[reader%2]
			for range *pooledLists / 8 {
				if got, err := listedOrders(instance.Client, list.query); err != nil {
					failed.Add(1)
				} else if got != list.want {
					wrong.Add(1)
				}
			}
		})
	}
	readers.Wait()
	if failed.Load()+wrong.Load() > 0 {
		t.Errorf("of %d lists, %d failed and %d had wrong rows", *pooledLists, failed.Load(), wrong.Load())
	}

	d.MustRun(0, "reconcile", "--deep")
	d.DB().MustExec(`DELETE FROM voucherd.orders WHERE voucher_id = '1001'`)
	d.MustRun(0, "reconcile", "--deep", "--repair")
	awaitListed(t, instance.Client, lists[0].query, lists[0].want)
	d.DB().MustExec(`DELETE FROM voucherd.orders`)
	d.MustRun(0, "replay")
	mustOrder(t, instance.Client, "1001", "bob")
	awaitListed(t, instance.Client, "", "1001/ann/paid 1001/bob/unpaid brief/1001/expired")
	d.MustRun(0, "reconcile", "--deep")
}
