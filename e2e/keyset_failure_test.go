package e2e

import (
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestAFailedFetchOfTheKeySetIsAnErrorLineAndAMetric(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	s := serve(d, "--jwks-url", login.URL)
	s.awaitLog(t, "could not fetch the signing keys")
	shop, _ := newKeySet(t, "k")
	s.Do(rig.Request{Path: "/v1/orders", Key: shop.token(t, nil)}).Want(t, "unavailable")
	s.awaitLog(t, `"level":"error","error":"the server answered 502 Bad Gateway"`)
	contains(t, string(s.get("/metrics", rig.AdminKey).Body), `failed_passes_total{worker="jwks"} 1`)
}
