package lists

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/testkit/rig"
)

// tokenWith is a new buyer's, and has a claim whose value is given as JSON.
func tokenWith(t *testing.T, claim, value string) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": rand.Text(), "exp": time.Now().Add(time.Hour).Unix(), claim: json.RawMessage(value)}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(rig.JWTSecret))
	rig.Check(t, err)
	return token
}

func (s sale) post(route, token string) rig.Request {
	return rig.Request{Method: http.MethodPost, Path: s.path() + route, Key: token, Header: map[string]string{"Idempotency-Key": "k"}}
}

// groupSales has each path on which a group is checked: the gate's Lua takes a paid order, and Go the other two.
type groupSales struct{ paid, free, list sale }

func (s shop) createForGroup(group string) groupSales {
	term := `"group":"` + group + `"`
	return groupSales{s.create(100, term), s.create(100, term, `"payment":"none"`), s.create(0, term, withList)}
}

func (g groupSales) want(t *testing.T, what, token string, isEligible bool) {
	t.Helper()
	for _, request := range []rig.Request{g.paid.post("/orders", token), g.free.post("/orders", token), g.list.post("/entry", token)} {
		reply := g.paid.send(request)
		if isEligible && reply.Status/100 != 2 || !isEligible && reply.Outcome() != "not_eligible" {
			t.Errorf("%s on %s: %s", what, request.Path, reply)
		}
	}
}

func checksGroups(t *testing.T, s shop, claim string) {
	for group, claims := range map[string]map[string]bool{
		"gold": {
			`["gold"]`: true, `["staff","gold","beta"]`: true, `"gold"`: true, `[null,{"a":1},"gold"]`: true,
			`[]`: false, `""`: false, `null`: false, `true`: false, `{"gold":true}`: false, `[["gold"]]`: false,
			`["golden","marigold","gol","Gold"]`: false, `"silver,gold"`: false, `"silver gold"`: false, `["go","ld"]`: false,
			`["silver\tgold"]`: false, `"\tgold\t"`: false,
		},
		"42":      {`[7,42]`: true, `42`: true, `["42"]`: true, `[420,142,4.2,-42]`: false},
		"a.c%d 金": {`["a.c%d 金"]`: true, `["abc1 金"]`: false},
	} {
		sales := s.createForGroup(group)
		for value, isEligible := range claims {
			sales.want(t, value, tokenWith(t, claim, value), isEligible)
		}
	}

	gold := s.createForGroup("gold")
	for _, other := range []string{"groups", "Groups", "group", "roles"} {
		gold.want(t, "the claim "+other, tokenWith(t, other, `["gold"]`), other == claim)
	}
	gold.paid.buy("ann").Want(t, "201") // A key is trusted.
	gold.free.buy("ann").Want(t, "201")
	gold.list.join("ann")

	open := s.create(1, `"group":null`)
	s.send(open.post("/orders", tokenWith(t, claim, `{"malformed":1}`))).Want(t, "201")
}

func changesTheGroup(t *testing.T, shop shop) {
	s := shop.create(0, withList, `"group":"gold"`)
	member, other := tokenWith(t, "groups", `"gold"`), tokenWith(t, "groups", `"silver"`)
	buyer := s.wantNewEntry(s.post("/entry", member)).Get("user_id")
	s.send(s.post("/entry", other)).Want(t, "not_eligible")

	s.change(`{"group":"platinum","stock":2}`)
	s.awaitWin(buyer) // The group was checked on entering.
	s.send(s.post("/orders", tokenWith(t, "groups", `"gold"`))).Want(t, "not_eligible")
	s.change(`{"group":null}`)
	s.send(s.post("/orders", other)).Want(t, "201")
}
