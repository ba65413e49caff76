package shop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// visitor uses the shop's forms without a browser, and follows redirects.
type visitor struct {
	t       *testing.T
	shopURL string
	http    *http.Client
}

type page struct {
	status     int
	path, html string
}

func (d *demo) visitor() *visitor {
	jar, err := cookiejar.New(nil)
	rig.Check(d.t, err)
	client := rig.NewClient(d.t, d.shopURL).HTTP
	client.Jar = jar
	return &visitor{t: d.t, shopURL: d.shopURL, http: client}
}

func (d *demo) signIn(name string) *visitor {
	d.t.Helper()
	v := d.visitor()
	rig.Mentions(d.t, v.post("/login", "name", name).html, "Sign out")
	return v
}

func (v *visitor) get(path string) page {
	v.t.Helper()
	response, err := v.http.Get(v.shopURL + path)
	rig.Check(v.t, err)
	defer response.Body.Close()
	return v.read(response)
}

// post sends a form with one field. An empty name makes it an empty form.
func (v *visitor) post(path, name, value string) page {
	v.t.Helper()
	response, err := v.http.PostForm(v.shopURL+path, url.Values{name: {value}})
	rig.Check(v.t, err)
	defer response.Body.Close()
	return v.read(response)
}

// press sends a form that has only a button.
func (v *visitor) press(path string) page {
	v.t.Helper()
	return v.post(path, "", "")
}

func (v *visitor) read(response *http.Response) page {
	v.t.Helper()
	body, err := io.ReadAll(response.Body)
	rig.Check(v.t, err)
	return page{status: response.StatusCode, path: response.Request.URL.Path, html: string(body)}
}

// await loads a page until it has every one of the texts.
func (v *visitor) await(path string, texts ...string) page {
	v.t.Helper()
	var shown page
	for _, text := range texts {
		testkit.Eventually(v.t, fmt.Sprintf("%s to show %q", path, text), func() bool {
			shown = v.get(path)
			return strings.Contains(shown.html, text)
		})
	}
	return shown
}

var idempotencyKeyField = regexp.MustCompile(`name="idempotency_key" value="(\w+)"`)

// buyButton loads a sale's page, and returns what pressing its button does.
func (v *visitor) buyButton(voucherID string) func() page {
	v.t.Helper()
	sale := v.await("/vouchers/"+voucherID, "Buy now")
	key := idempotencyKeyField.FindStringSubmatch(sale.html)[1]
	return func() page { return v.post(sale.path+"/buy", "idempotency_key", key) }
}

// buy returns the path of the new order.
func (v *visitor) buy(voucherID string) string {
	v.t.Helper()
	order := v.buyButton(voucherID)()
	rig.Mentions(v.t, order.path, "/orders/")
	return order.path
}

// startPayment returns the path of the provider's page, which ends in the payment's id.
func (v *visitor) startPayment(orderPath string) string {
	v.t.Helper()
	return v.press(orderPath + "/pay").path
}

// pay lets the provider call back once, twice or late, and returns the payment's id.
func (v *visitor) pay(providerPath, callback string) string {
	v.t.Helper()
	v.post(providerPath, "callback", callback)
	return path.Base(providerPath)
}

// readOrder asks voucherd itself about the order on a page of the shop.
func (d *demo) readOrder(orderPath string) rig.Reply {
	d.t.Helper()
	return rig.Retry(func() rig.Reply { return d.api.Do(rig.Request{Path: "/v1" + orderPath, Key: rig.ServiceKey}) }).Want(d.t, "200")
}
