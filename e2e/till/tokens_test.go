package till

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

const secondSecret = "the-second-staff-secret-0123456789"

// signed is a viewer's token as a shop's login would issue it, but for the given claims.
func signed(t *testing.T, secret string, changes jwt.MapClaims, without ...string) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": "sam", "role": "viewer", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	for _, name := range without {
		delete(claims, name)
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	rig.Check(t, err)
	return token
}

func TestTokens(t *testing.T) {
	s := serve(t, rig.AnyBroker(t), "--second-staff-secret", secondSecret, "--staff-revoked", "lost-1", "--staff-revoked", "lost, or stolen")
	s.run("the command prints one that works", printsAToken)
	s.run("the command refuses bad input", refusesToPrintAToken)
	s.run("a faulty one is refused by name", refusesFaultyTokens)
	s.run("the second secret and a numeric shop are taken", takesOtherTokens)
	s.run("a buyer gains nothing by a role", ignoresABuyersRole)
	s.run("only a key may name the actor", takesAnActorFromAKey)
	s.run("every event has its actor", recordsEveryActor)
	s.run("a staff secret must be like no other", refusesASharedSecret)
}

func printsAToken(t *testing.T, s shop) {
	result := rig.Run(t, "", "token", "--staff-secret", rig.StaffSecret, "--role", "till", "--shop", "A", "--name", "till-3", "--ttl", "2d")
	rig.Equal(t, "exit", result.Exit, 0)
	token := strings.TrimSuffix(result.Stdout, "\n")
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	rig.Check(t, err)
	rig.Equal(t, "its life", time.Until(claims.ExpiresAt.Time).Round(time.Hour), 48*time.Hour)

	rig.WantFields(t, s.redeem(token, s.paid(s.create(ofShopA, withCodes), "ann").code, "r-1"), "status", "redeemed", "redeemed_by", "till:till-3")
	s.redeem(token, s.paid(s.create(withCodes), "ann").code, "r-2").Want(t, "code_not_found")
}

func refusesToPrintAToken(t *testing.T, _ shop) {
	for flag, args := range map[string][]string{
		"--role":         {"--role", "owner"},
		"--name":         {"--name", " "},
		"--shop":         {"--shop", ""},
		"--ttl":          {"--ttl", "0s"},
		"--staff-secret": {"--staff-secret", ""},
	} {
		result := rig.Run(t, "", append([]string{"token", "--staff-secret", rig.StaffSecret, "--role", "till", "--name", "till-3"}, args...)...)
		if result.Exit == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, flag) {
			t.Errorf("%q: exit %d, and it printed %s", args, result.Exit, result)
		}
	}
}

func refusesFaultyTokens(t *testing.T, s shop) {
	for _, row := range []struct{ token, says string }{
		{signed(t, rig.StaffSecret, jwt.MapClaims{"shop_id": ""}), "shop_id"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"shop_id": " "}), "shop_id"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"shop_id": nil}), "shop_id"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"shop_id": []string{"A"}}), "shop_id"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"role": "operator"}), "role"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"role": []string{"viewer"}}), "role"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}), "expired"},
		{signed(t, rig.StaffSecret, nil, "role"), "role"},
		{signed(t, rig.StaffSecret, nil, "sub"), "sub"},
		{signed(t, rig.StaffSecret, nil, "exp"), "exp"},
		{signed(t, rig.StaffSecret, jwt.MapClaims{"sub": "lost-1"}), "revoked"},
		{signed(t, secondSecret, jwt.MapClaims{"sub": "lost, or stolen"}), "revoked"},
	} {
		for _, path := range []string{"/v1/orders", "/v1/vouchers"} {
			wantRefusal(t, s.get(path, row.token), "unauthenticated", row.says)
		}
	}
	wantRefusal(t, s.get("/v1/orders", signed(t, "a secret that no instance has", nil)), "unauthenticated", "signature")
}

func takesOtherTokens(t *testing.T, s shop) {
	s.get("/v1/status", signed(t, secondSecret, nil)).Want(t, "200")
	token := signed(t, rig.StaffSecret, jwt.MapClaims{"shop_id": 42, "sub": 7})
	s.get(s.place(s.create(`"shop_id":42`), "ann").path(), token).Want(t, "200")
	s.get(s.place(s.create(ofShopA), "ann").path(), token).Want(t, "order_not_found")
}

func ignoresABuyersRole(t *testing.T, s shop) {
	o := s.paid(s.create(ofShopA, withCodes, `"metadata":{"cost":"12"}`), "ann")
	token := signed(t, rig.JWTSecret, jwt.MapClaims{"role": "merchant", "shop_id": "A"})
	s.post("/v1/vouchers", token, voucherBody()).Want(t, "forbidden")
	s.redeem(token, o.code, "r-1").Want(t, "forbidden")
	s.get(o.path(), token).Want(t, "order_not_found")
	rig.WantFields(t, s.get(voucherPath(o.voucherID), token).Want(t, "200"), "metadata", "")
	rig.WantFields(t, s.post(voucherPath(o.voucherID)+"/orders", token, ""), "user_id", "sam")
}

func takesAnActorFromAKey(t *testing.T, s shop) {
	o := s.place(s.create(ofShopA), "ann")
	cancelAs := func(key, actor string) rig.Reply {
		return s.send(rig.Request{Method: http.MethodPost, Path: o.path() + "/cancel", Key: key, Header: map[string]string{"X-Actor": actor}})
	}
	wantRefusal(t, cancelAs(rig.Token(t, "ann"), "agent-7"), "forbidden", "X-Actor")
	wantRefusal(t, cancelAs(s.d.StaffToken("support", "sam", "A"), "agent-7"), "forbidden", "X-Actor")
	wantRefusal(t, cancelAs(rig.ServiceKey, strings.Repeat("x", 1000)), "invalid_request", "X-Actor")
	cancelAs(rig.ServiceKey, "agent-7").Want(t, "200")
	s.send(rig.Request{
		Method: http.MethodPatch, Path: voucherPath(o.voucherID), Key: rig.AdminKey, Body: `{"paused":true}`, Header: map[string]string{"X-Actor": "olga"},
	}).Want(t, "200")
	rig.Equal(t, "actors", column(s.events(o.voucherID), "actor"), "operator backend backend:agent-7 operator:olga")
}

func recordsEveryActor(t *testing.T, s shop) {
	merchant, till, support := s.d.StaffToken("merchant", "mia", "A"), s.d.StaffToken("till", "till-3", "A"), s.d.StaffToken("support", "sam", "")
	created := s.post("/v1/vouchers", merchant, voucherBody(withCodes, `"id":"actors","pay_value":8000,"currency":"EUR"`))
	rig.WantFields(t, created, "shop_id", "A")
	s.patch("actors", `{"title":"changed"}`).Want(t, "200")
	o := orderOf(s.post("/v1/vouchers/actors/orders", rig.Token(t, "ann"), "").Want(t, "201"))
	s.redeem(till, s.step(o, "pay", "p-1").Get("code"), "r-1").Want(t, "200")
	s.undo(merchant, o, "r-1").Want(t, "200")
	s.post(o.path()+"/refund", support, "").Want(t, "200")
	events := s.events("actors")
	rig.Equal(t, "actors", column(events, "actor"), "merchant:mia operator buyer backend till:till-3 merchant:mia support:sam")
	for _, event := range events[2:] {
		rig.Equal(t, "the price in "+event.get("type"), event.get("shop_id")+" "+event.get("amount")+" "+event.get("currency"), "A 8000 EUR")
	}

	unpaid := s.place(s.create(`"pay_within":"1s"`), "ann")
	s.awaitStatus(unpaid, "expired")
	rig.Equal(t, "actors of an expiry", column(s.events(unpaid.voucherID), "actor"), "operator backend system")
}

func refusesASharedSecret(t *testing.T, s shop) {
	for _, flags := range [][]string{
		{"--staff-secret", rig.JWTSecret},
		{"--staff-secret", rig.AdminKey},
		{"--second-staff-secret", rig.ServiceKey},
		{"--second-jwt-secret", rig.StaffSecret},
	} {
		instance := s.d.Prepare(flags...)
		instance.Start()
		testkit.Eventually(t, "the instance with "+flags[0]+" to end", func() bool { return !instance.Running() })
		rig.Equal(t, "it has failed", instance.Wait() != 0, true)
		rig.Mentions(t, instance.Logs(), "staff", "differ")
	}
}
