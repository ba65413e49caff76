// Package beacon takes randomness from drand, a public beacon, and trusts nothing but its signatures.
package beacon

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cloudflare/circl/sign/bls"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"voucherd/domain"
)

// Quicknet is the League of Entropy's chain with a round every three seconds.
var Quicknet = domain.Beacon{
	Chain: "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971",
	PublicKey: "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d106451" +
		"0d1fec758c921cc22b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a",
	Genesis: 1692803367,
	Period:  3,
}

// scheme is drand's name for the only kind of signature that Verify knows.
const scheme = "bls-unchained-g1-rfc9380"

const (
	maxInfoBytes  = 64 << 10
	longestPeriod = 3600
	latestGenesis = 1 << 35
)

// ReadChain reads a file with what a chain's /info answers.
func ReadChain(path string) (domain.Beacon, error) {
	file, err := os.Open(path)
	if err != nil {
		return domain.Beacon{}, err
	}
	defer file.Close()
	var info struct {
		Hash      string `json:"hash"`
		PublicKey string `json:"public_key"`
		Genesis   int64  `json:"genesis_time"`
		Period    int64  `json:"period"`
		Scheme    string `json:"schemeID"`
	}
	text := transform.NewReader(io.LimitReader(file, maxInfoBytes), unicode.BOMOverride(transform.Nop))
	if err := json.NewDecoder(text).Decode(&info); err != nil {
		return domain.Beacon{}, fmt.Errorf("it is not the JSON of a chain's /info: %w", err)
	}
	if info.Scheme != "" && info.Scheme != scheme {
		return domain.Beacon{}, fmt.Errorf("its schemeID is %.40q, and only %s can be verified", info.Scheme, scheme)
	}
	chain := domain.Beacon{Chain: strings.ToLower(info.Hash), PublicKey: strings.ToLower(info.PublicKey), Genesis: info.Genesis, Period: info.Period}
	_, err = checkedKey(chain)
	return chain, err
}

// checkedKey returns the key of a chain that is sound.
func checkedKey(chain domain.Beacon) (*bls.PublicKey[bls.KeyG2SigG1], error) {
	hash, err := hex.DecodeString(chain.Chain)
	switch {
	case err != nil || len(hash) != sha256.Size:
		return nil, errors.New("the chain's hash must be 64 hex digits")
	case chain.Period < 1 || chain.Period > longestPeriod:
		return nil, fmt.Errorf("the chain's period must be from 1 to %d seconds", longestPeriod)
	case chain.Genesis < 1 || chain.Genesis > latestGenesis:
		return nil, errors.New("the chain's genesis_time must be a time in seconds since 1970")
	case chain.Chain == Quicknet.Chain && chain != Quicknet:
		return nil, errors.New("the chain has quicknet's hash, and not its public_key, period and genesis_time")
	}
	key := new(bls.PublicKey[bls.KeyG2SigG1])
	encoded, err := hex.DecodeString(chain.PublicKey)
	if err != nil || key.UnmarshalBinary(encoded) != nil || !key.Validate() {
		return nil, errors.New("the chain's public_key is not a BLS key on G2, in hex")
	}
	return key, nil
}

// signatureBytes is the size of a compressed point. The uncompressed form of the same point would verify too, and
// give different randomness, so it is refused.
const signatureBytes = 48

// Verify checks that the chain has signed the round, and returns the round's randomness. Both texts are hex.
func Verify(chain domain.Beacon, round int64, signature string) (randomness string, err error) {
	key, err := checkedKey(chain)
	if err != nil {
		return "", err
	}
	signed, err := hex.DecodeString(signature)
	message := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(round)))
	if err != nil || len(signed) != signatureBytes || !bls.Verify(key, message[:], signed) {
		return "", fmt.Errorf("the signature is not the chain's for round %d", round)
	}
	digest := sha256.Sum256(signed)
	return hex.EncodeToString(digest[:]), nil
}
