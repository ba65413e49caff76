package beacon

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cloudflare/circl/ecc/bls12381"
	"golang.org/x/text/encoding/unicode"

	"voucherd/domain"
	"voucherd/internal/testkit/drand"
)

// The signature is the one that quicknet has published for round 1000. The randomness is its SHA-256.
const (
	publishedSignature  = "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125e342b73a8dd2bacbe47e4b6b63ed5e39"
	publishedRandomness = "fe290beca10872ef2fb164d2aa4442de4566183ec51c56ff3cd603d930e54fdd"
)

func TestQuicknetsPublishedRoundVerifies(t *testing.T) {
	for _, signature := range []string{publishedSignature, strings.ToUpper(publishedSignature)} {
		if randomness, err := Verify(Quicknet, 1000, signature); err != nil || randomness != publishedRandomness {
			t.Errorf("got %q, %v", randomness, err)
		}
	}
}

func TestNoOtherSignatureVerifies(t *testing.T) {
	compressed, _ := hex.DecodeString(publishedSignature)
	var point bls12381.G1
	if err := point.SetBytes(compressed); err != nil {
		t.Fatal(err)
	}
	ofAnotherChain, _ := drand.Start(t).Sign(1000)
	for name, c := range map[string]struct {
		round     int64
		signature string
	}{
		"the round before":      {999, publishedSignature},
		"the round after":       {1001, publishedSignature},
		"another chain's":       {1000, ofAnotherChain},
		"one digit changed":     {1000, publishedSignature[:95] + "8"},
		"the point in full":     {1000, hex.EncodeToString(point.Bytes())},
		"a byte more":           {1000, publishedSignature + "00"},
		"the point at infinity": {1000, "c0" + strings.Repeat("00", 47)},
		"not hex":               {1000, publishedSignature + "zz"},
		"none":                  {1000, ""},
	} {
		if randomness, err := Verify(Quicknet, c.round, c.signature); err == nil || randomness != "" {
			t.Errorf("%s: got %q, %v", name, randomness, err)
		}
	}
}

var quicknetInfo = fmt.Sprintf(`{"public_key":%q,"period":3,"genesis_time":1692803367,"hash":%q,"schemeID":"bls-unchained-g1-rfc9380","metadata":{"beaconID":"quicknet"}}`,
	Quicknet.PublicKey, Quicknet.Chain)

func readChainFrom(t *testing.T, text string) (domain.Beacon, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chain.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadChain(path)
}

func TestAChainIsReadAsEditorsSaveIt(t *testing.T) {
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(quicknetInfo)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":           quicknetInfo,
		"a BOM and CRLF":  "\ufeff" + strings.ReplaceAll(quicknetInfo, ",", ",\r\n"),
		"UTF-16":          inUTF16,
		"hex in capitals": strings.ReplaceAll(quicknetInfo, Quicknet.Chain, strings.ToUpper(Quicknet.Chain)),
	} {
		if chain, err := readChainFrom(t, text); err != nil || chain != Quicknet {
			t.Errorf("%s: got %+v, %v", name, chain, err)
		}
	}
}

func TestABadChainFileIsRefusedWithItsCause(t *testing.T) {
	other := strings.ReplaceAll(quicknetInfo, Quicknet.Chain, strings.Repeat("ab", 32))
	for _, c := range []struct{ text, cause string }{
		{"", "not the JSON"},
		{"<html>", "not the JSON"},
		{quicknetInfo[:100], "not the JSON"},
		{"{}", "hash"},
		{strings.Replace(other, "bls-unchained-g1-rfc9380", "pedersen-bls-chained", 1), "schemeID"},
		{strings.Replace(other, `"period":3`, `"period":0`, 1), "period"},
		{strings.Replace(other, "1692803367", "1692803367000", 1), "genesis_time"},
		{strings.Replace(other, Quicknet.PublicKey, publishedSignature, 1), "public_key"},
		{strings.Replace(other, Quicknet.PublicKey, "c0"+strings.Repeat("00", 95), 1), "public_key"},
		{strings.Replace(quicknetInfo, Quicknet.PublicKey, drand.Start(t).Chain.PublicKey, 1), "quicknet's hash"},
	} {
		if _, err := readChainFrom(t, c.text); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.cause)
		}
	}
}

func TestARelayIsBelievedOnlyWithTheRoundsSignature(t *testing.T) {
	local := drand.Start(t)
	relay, err := ParseRelay(" "+local.URL+"/"+local.Chain.Chain+"/", local.Chain)
	if err != nil {
		t.Fatal(err)
	}
	signature, randomness := local.Sign(7)
	if got, err := relay.Fetch(t.Context(), local.Chain, 7); err != nil || *got != (domain.Draw{Randomness: randomness, Round: 7, Signature: signature}) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for fault, cause := range map[drand.Fault]string{drand.Down: "status 502", drand.WrongRound: "another round", drand.WrongSignature: "signature"} {
		local.Set(fault)
		if _, err := relay.Fetch(t.Context(), local.Chain, 7); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
