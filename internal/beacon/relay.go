package beacon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"voucherd/domain"
)

const (
	fetchTimeout  = 3 * time.Second
	maxReplyBytes = 16 << 10
)

// Relay is a server that hands out the rounds of drand's chains.
type Relay struct{ base *url.URL }

// ParseRelay reads a relay's URL. That may end in the chain's hash, as on drand's pages. The error does not quote
// the URL, which may hold a key.
func ParseRelay(address string, chain domain.Beacon) (*Relay, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	base, err := url.Parse(strings.TrimSuffix(address, "/"+chain.Chain))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("it must be an http or https URL, such as https://api.drand.sh")
	}
	return &Relay{base: base}, nil
}

// Fetch returns a round that it has verified, as the body of a DrawHeld.
func (r *Relay) Fetch(ctx context.Context, chain domain.Beacon, round int64) (*domain.Draw, error) {
	var reply struct {
		Round     int64  `json:"round"`
		Signature string `json:"signature"`
	}
	body, err := r.get(ctx, chain.Chain, "public", strconv.FormatInt(round, 10))
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	if err != nil {
		return nil, fmt.Errorf("the beacon gave no round %d: %w", round, err)
	}
	if reply.Round != round {
		return nil, fmt.Errorf("the beacon gave another round than %d, which was asked for", round)
	}
	randomness, err := Verify(chain, round, reply.Signature)
	if err != nil {
		return nil, fmt.Errorf("the beacon's answer is refused: %w", err)
	}
	return &domain.Draw{Randomness: randomness, Round: round, Signature: strings.ToLower(reply.Signature)}, nil
}

func (r *Relay) get(ctx context.Context, path ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.base.JoinPath(path...).String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // Without the URL, which may hold a key.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with the status %d", response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
}
