// Package shop tests examples/shop against the built voucherd, in a browser and over HTTP.
package shop

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const webhookSecret = "whsec_dGhlLXdlYmhvb2stc2VjcmV0LW9mLXRoZS10ZXN0cw=="

func TestMain(m *testing.M) { testkit.Main(m) }

// buildShop uses a temporary folder that testkit.Main removes.
var buildShop = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(os.TempDir(), "shop")
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", testkit.RaceEnabled), "-o", binary, "voucherd/examples/shop").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the shop: %w\n%s", err, output)
	}
	return binary, nil
})

// shopCommand prepares the shop with the rig's secrets. It ends with the test.
func shopCommand(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	binary, err := buildShop()
	rig.Check(t, err)
	command := rig.Command(t, "", flags...)
	command.Path = binary
	command.Env = append(command.Env, "GORACE=halt_on_error=1", "VOUCHERD_SERVICE_KEY="+rig.ServiceKey, "VOUCHERD_JWT_SECRET="+rig.JWTSecret,
		"VOUCHERD_STAFF_SECRET="+rig.StaffSecret, "VOUCHERD_WEBHOOK_SECRET="+webhookSecret)
	return command
}

// demo is voucherd and the shop, which reaches it through a proxy. Nothing falls due in its first
// hour, so a test brings forward what it needs.
type demo struct {
	t          *testing.T
	deployment *rig.Deployment
	api        *rig.Instance
	proxy      *proxy
	shopURL    string
	// printed is what the shop has printed at its start.
	printed  string
	stopShop func()
}

func startDemo(t *testing.T) *demo {
	t.Helper()
	t.Parallel()
	d := &demo{t: t, deployment: rig.New(t, rig.JetStream), shopURL: "http://" + testkit.FreeAddress(t)}
	d.api = d.deployment.Serve("--webhook-url", d.shopURL+"/callbacks/voucherd", "--webhook-secret", webhookSecret)
	d.proxy = startProxy(t, d.api.URL)
	d.startShop()
	return d
}

func (d *demo) startShop() {
	t := d.t
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "shop.log"))
	rig.Check(t, err)
	defer output.Close()
	readOutput := func() string {
		text, err := os.ReadFile(output.Name())
		rig.Check(t, err)
		return string(text)
	}
	shop := shopCommand(t, "-listen", strings.TrimPrefix(d.shopURL, "http://"), "-voucherd", d.proxy.url,
		"-opens-in", "2h", "-draw-in", "3h", "-pay-within", "4h")
	shop.Stdout, shop.Stderr = output, output
	rig.Check(t, shop.Start())
	d.stopShop = func() {
		_ = shop.Process.Kill() // It may have been stopped before.
		_ = shop.Wait()         // It reports the kill.
	}
	t.Cleanup(d.stopShop)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the shop has printed:\n%s", readOutput())
		}
	})
	testkit.Eventually(t, "the shop to print its address", func() bool {
		d.printed = readOutput()
		return strings.Contains(d.printed, "  "+d.shopURL+"\n")
	})
}

// voucherID finds a demo voucher on the shop's first page, by how its id begins: brunch, sofa or premiere.
func (d *demo) voucherID(name string) string {
	d.t.Helper()
	link := regexp.MustCompile(`href="/vouchers/(` + name + `-\w+)"`)
	var match []string
	testkit.Eventually(d.t, "the shop to offer "+name, func() bool {
		match = link.FindStringSubmatch(d.visitor().get("/").html)
		return match != nil
	})
	return match[1]
}

// patch changes a voucher as its merchant would.
func (d *demo) patch(voucherID, body string) {
	d.t.Helper()
	rig.Retry(func() rig.Reply { return d.api.Patch(voucherID, body) }).Want(d.t, "200")
}

// staffToken is the token in a console link that the shop has printed, such as for "Cashier of Corner Café".
func (d *demo) staffToken(label string) string {
	d.t.Helper()
	link := regexp.MustCompile(regexp.QuoteMeta(label) + `\s+\S+/console/#key=(\S+)`).FindStringSubmatch(d.printed)
	if link == nil {
		d.t.Fatalf("the shop has printed no link for %q", label)
	}
	token, err := url.QueryUnescape(link[1])
	rig.Check(d.t, err)
	return token
}
