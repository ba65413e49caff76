package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// buyerPatience outlasts the longest Retry-After of voucherd's default rate limit, ten seconds.
const buyerPatience = 12 * time.Second

// voucherd answers within five seconds, if only with a 503, so the timeout lies above that.
var httpClient = &http.Client{Timeout: 7 * time.Second}

// errUndecided is not a "no": the request may have taken effect, or still may.
var errUndecided = errors.New("voucherd has not decided yet")

// client calls voucherd as one caller: the public, a buyer, a merchant or the backend.
type client struct {
	url, token string
	// patience is how long a request is tried again.
	patience time.Duration
}

func (c client) withToken(token string) client {
	c.token = token
	return c
}

type request struct {
	method, path, idempotencyKey string
	body                         []byte
}

// refusal is voucherd's "no". Branch on Code, since Detail is for people.
type refusal struct {
	Status  int    `json:"status"`
	Code    string `json:"code"`
	Detail  string `json:"detail"`
	OrderID string `json:"order_id"`
}

func (r *refusal) Error() string { return r.Code + ": " + r.Detail }

func refusedAs(err error, code string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Code == code
}

// call sends the very same request until voucherd has decided it or the client's patience ends.
// So each request must be safe to repeat.
func call[Reply any](ctx context.Context, c client, req request) (Reply, error) {
	var reply Reply
	attempt := func() ([]byte, error) { return c.sendOnce(ctx, req) }
	body, err := backoff.Retry(ctx, attempt, backoff.WithMaxElapsedTime(c.patience))
	if err != nil {
		return reply, err
	}
	err = json.Unmarshal(body, &reply)
	return reply, err
}

// sendOnce marks as permanent the errors that another try would not mend.
func (c client) sendOnce(ctx context.Context, req request) ([]byte, error) {
	outgoing, err := http.NewRequestWithContext(ctx, req.method, c.url+"/v1"+req.path, bytes.NewReader(req.body))
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	outgoing.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	if req.idempotencyKey != "" {
		outgoing.Header.Set("Idempotency-Key", req.idempotencyKey)
	}

	response, err := httpClient.Do(outgoing)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUndecided, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errUndecided, err)
	case response.StatusCode == http.StatusTooManyRequests, response.StatusCode >= http.StatusInternalServerError:
		return nil, tryLater(response)
	case response.StatusCode >= http.StatusBadRequest:
		return nil, backoff.Permanent(parseRefusal(response, body))
	}
	return body, nil
}

// tryLater asks for the wait that Retry-After names. The random part keeps a crowd that was turned
// away together from coming back together.
func tryLater(response *http.Response) error {
	undecided := fmt.Errorf("%w: %s", errUndecided, response.Status)
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	if err != nil {
		return undecided // The library's own growing delay applies.
	}
	wait := time.Duration(seconds)*time.Second + rand.N(time.Second)
	return fmt.Errorf("%w, %w", undecided, &backoff.RetryAfterError{Duration: wait})
}

func parseRefusal(response *http.Response, body []byte) error {
	var refused refusal
	if err := json.Unmarshal(body, &refused); err != nil {
		return fmt.Errorf("the answer %s is not voucherd's: %w", response.Status, err)
	}
	return &refused
}
