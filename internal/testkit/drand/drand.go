// Package drand is a beacon for tests: one chain on loopback, with a key of its own and a round each second.
package drand

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudflare/circl/sign/bls"

	"voucherd/domain"
)

// Fault is a way in which the beacon misbehaves.
type Fault int32

// The faults.
const (
	None Fault = iota
	Down
	// WrongRound gives the round before, with its true signature.
	WrongRound
	// WrongSignature names the round that was asked for, with the signature of the one before.
	WrongSignature
)

// Beacon runs until its test ends.
type Beacon struct {
	URL   string
	Chain domain.Beacon
	// ChainFile is for --beacon-chain.
	ChainFile string

	key   *bls.PrivateKey[bls.KeyG2SigG1]
	fault atomic.Int32
}

// Start returns a beacon whose chain began a minute ago.
func Start(t testing.TB) *Beacon {
	t.Helper()
	seed := sha256.Sum256([]byte(rand.Text()))
	key, err := bls.KeyGen[bls.KeyG2SigG1](seed[:], nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	publicKey, err := key.PublicKey().MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	hash := sha256.Sum256(publicKey)
	b := &Beacon{key: key, ChainFile: filepath.Join(t.TempDir(), "chain.json"), Chain: domain.Beacon{
		Chain: hex.EncodeToString(hash[:]), PublicKey: hex.EncodeToString(publicKey), Genesis: time.Now().Unix() - 60, Period: 1,
	}}
	info := fmt.Sprintf(`{"public_key":%q,"period":%d,"genesis_time":%d,"hash":%q,"schemeID":"bls-unchained-g1-rfc9380"}`,
		b.Chain.PublicKey, b.Chain.Period, b.Chain.Genesis, b.Chain.Chain)
	if err := os.WriteFile(b.ChainFile, []byte(info), 0o600); err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /"+b.Chain.Chain+"/public/{round}", b.serveRound)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

// Flags make an instance use this beacon.
func (b *Beacon) Flags() []string {
	return []string{"--beacon-url", b.URL, "--beacon-chain", b.ChainFile}
}

// Set begins a fault, and ends the one before.
func (b *Beacon) Set(fault Fault) { b.fault.Store(int32(fault)) }

// Sign returns a round's signature and randomness in hex, whether or not the round is due.
func (b *Beacon) Sign(round int64) (signature, randomness string) {
	message := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(round)))
	signed := bls.Sign(b.key, message[:])
	digest := sha256.Sum256(signed)
	return hex.EncodeToString(signed), hex.EncodeToString(digest[:])
}

func (b *Beacon) serveRound(w http.ResponseWriter, r *http.Request) {
	round, err := strconv.ParseInt(r.PathValue("round"), 10, 64)
	signedRound := round
	switch fault := Fault(b.fault.Load()); {
	case fault == Down:
		w.WriteHeader(http.StatusBadGateway)
		return
	case err != nil || time.Now().Before(b.Chain.DueAt(round).UTC()):
		w.WriteHeader(http.StatusTooEarly)
		return
	case fault == WrongRound:
		round, signedRound = round-1, round-1
	case fault == WrongSignature:
		signedRound = round - 1
	}
	signature, randomness := b.Sign(signedRound)
	fmt.Fprintf(w, `{"round":%d,"randomness":%q,"signature":%q}`, round, randomness, signature)
}
