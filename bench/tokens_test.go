package bench

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"voucherd/internal/atomicfile"
	"voucherd/internal/testkit/rig"
)

const tokenIssuer, tokenAudience, tokenKeyID = "https://login.example", "voucherd", "bench"

// signedTokens has an RS256 token for each buyer of the drop.
type signedTokens struct {
	// keySet is the public key as a login server publishes it. The private key is not kept.
	keySet  string
	byBuyer []string
}

func buyerID(n int) string { return fmt.Sprint("buyer-", n) }

// BenchmarkSignTokens fills the cache ahead of a run.
func BenchmarkSignTokens(b *testing.B) { cachedTokens(b, *dropBuyers) }

// cachedTokens signs only once on a machine, since a signature takes about a millisecond. The file
// has the key set in its first line, and then a token a line.
func cachedTokens(b *testing.B, buyers int) signedTokens {
	cache, err := os.UserCacheDir()
	rig.Check(b, err)
	path := filepath.Join(cache, "voucherd-bench", fmt.Sprint("rs256-tokens-", buyers))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		fmt.Printf("Signing %d tokens into %s\n", buyers, path)
		signTokens(b, buyers).save(b, path)
	}
	text, err := os.ReadFile(path)
	rig.Check(b, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if len(lines) != 1+buyers {
		b.Fatalf("%s has %d lines, want %d: remove it", path, len(lines), 1+buyers)
	}
	return signedTokens{keySet: lines[0], byBuyer: lines[1:]}
}

func (t signedTokens) save(b *testing.B, path string) {
	rig.Check(b, os.MkdirAll(filepath.Dir(path), 0o700))
	lines := append([]string{t.keySet}, t.byBuyer...)
	rig.Check(b, atomicfile.Write(path, func(file io.Writer) error {
		_, err := fmt.Fprintln(file, strings.Join(lines, "\n"))
		return err
	}))
}

func signTokens(b *testing.B, buyers int) signedTokens {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	rig.Check(b, err)
	tokens := signedTokens{keySet: keySetOf(b, &key.PublicKey), byBuyer: make([]string, buyers)}
	expiry := jwt.NewNumericDate(time.Now().AddDate(20, 0, 0)) // They must outlast the cache.
	var signers errgroup.Group
	signers.SetLimit(runtime.NumCPU())
	for n := range buyers {
		signers.Go(func() (err error) {
			claims := jwt.RegisteredClaims{Subject: buyerID(n), Issuer: tokenIssuer, Audience: []string{tokenAudience}, ExpiresAt: expiry}
			token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
			token.Header["kid"] = tokenKeyID
			tokens.byBuyer[n], err = token.SignedString(key)
			return err
		})
	}
	rig.Check(b, signers.Wait())
	return tokens
}

func keySetOf(b *testing.B, key *rsa.PublicKey) string {
	metadata := jwkset.JWKMetadataOptions{KID: tokenKeyID, ALG: jwkset.AlgRS256, USE: jwkset.UseSig}
	published, err := jwkset.NewJWKFromKey(key, jwkset.JWKOptions{Metadata: metadata})
	rig.Check(b, err)
	set := jwkset.NewMemoryStorage()
	rig.Check(b, set.KeyWrite(b.Context(), published))
	text, err := set.JSONPublic(b.Context())
	rig.Check(b, err)
	return string(text)
}
