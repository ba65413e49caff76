package keyset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/rs/zerolog"

	"voucherd/internal/failures"
	"voucherd/internal/pause"
)

const (
	refreshEvery = 5 * time.Minute
	// retryAfter is well within the range of the alert on failed passes.
	retryAfter = time.Minute
	// fetchGap keeps tokens with made-up key ids from flooding the login server.
	fetchGap = 2 * time.Second
	// fetchTimeout is longer than callerPatience, so that a slow server's keys arrive for the caller's retry.
	fetchTimeout   = 10 * time.Second
	callerPatience = 4 * time.Second
)

// The errors of [Cache.Find].
var (
	ErrUnknownKey  = errors.New("its signing key is not known")
	ErrUnavailable = errors.New("the signing keys cannot be fetched")
)

// Cache holds the latest key set. One goroutine fetches for all callers, and the keys outlast a
// fetch that fails.
type Cache struct {
	address string
	logger  zerolog.Logger
	failed  failures.Reporter
	latest  atomic.Pointer[attempt]
	wanted  chan struct{}
}

// attempt is the state after one fetch.
type attempt struct {
	set     Set
	began   time.Time
	failure error
	// superseded is closed when the next attempt has ended.
	superseded chan struct{}
}

// NewCache returns at once, and fetches until the context ends. If onFailure is set, it is called for
// each fetch that fails, except the first.
func NewCache(ctx context.Context, address string, logger zerolog.Logger, onFailure func()) (*Cache, error) {
	if err := checkURL(address); err != nil {
		return nil, err
	}
	c := &Cache{address: address, logger: logger, wanted: make(chan struct{}, 1)}
	c.failed = failures.Reporter{Logger: logger, Message: "could not fetch the signing keys from --jwks-url", Count: onFailure}
	c.latest.Store(&attempt{superseded: make(chan struct{})})
	go c.run(ctx)
	return c, nil
}

// Find returns the keys that may have signed a token. It returns ErrUnknownKey only after a
// fetch that began after the call, since the key may have been published a moment ago.
func (c *Cache) Find(keyID, algorithm string) ([]jwt.VerificationKey, error) {
	asked := time.Now()
	for {
		latest := c.latest.Load()
		if keys := latest.set.matching(keyID, algorithm); len(keys) > 0 {
			return keys, nil
		}
		fresh := latest.began.After(asked)
		switch {
		case fresh && latest.failure != nil:
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, latest.failure)
		case fresh:
			return nil, ErrUnknownKey
		}
		c.askForFetch()
		select {
		case <-latest.superseded:
		case <-time.After(callerPatience - time.Since(asked)):
			return nil, fmt.Errorf("%w: no answer within %s", ErrUnavailable, callerPatience)
		}
	}
}

func (c *Cache) askForFetch() {
	select {
	case c.wanted <- struct{}{}:
	default: // Another caller has asked.
	}
}

func (c *Cache) run(ctx context.Context) {
	for {
		began := time.Now()
		c.refresh(ctx, began)
		if !pause.For(ctx, fetchGap-time.Since(began)) {
			return
		}
		delay := refreshEvery
		if c.latest.Load().failure != nil {
			delay = retryAfter
		}
		select {
		case <-c.wanted:
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) refresh(ctx context.Context, began time.Time) {
	bounded, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	previous := c.latest.Load()
	set, err := Fetch(bounded, c.address)
	switch {
	case err != nil:
		set = previous.set
	case set.Len() == 0: // The server has withdrawn its keys, so the earlier ones go too.
		err = errors.New("the key set has no usable key")
	}
	switch {
	case ctx.Err() != nil:
	case err != nil && previous.began.IsZero(): // At the start it is a warning, like the other findings on settings.
		c.logger.Warn().Err(err).Msg(c.failed.Message)
	default:
		c.failed.Report(err)
	}
	if len(set.Skipped) > 0 && !slices.Equal(set.Skipped, previous.set.Skipped) {
		c.logger.Warn().Strs("skipped", set.Skipped).Msg("some keys at --jwks-url cannot be used")
	}
	c.latest.Store(&attempt{set: set, began: began, failure: err, superseded: make(chan struct{})})
	close(previous.superseded)
}
