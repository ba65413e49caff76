package drawcheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"voucherd/internal/pause"
)

const (
	requestTimeout = 15 * time.Second
	retryEvery     = 500 * time.Millisecond
	maxReplyBytes  = 4 << 20
)

// client reads one voucher's public routes.
type client struct {
	http     *http.Client
	base     string
	patience time.Duration
	// hasAnswered tells a server that is away for a moment from a wrong address.
	hasAnswered bool
}

func newClient(config Config) *client {
	return &client{
		http: &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}, Timeout: requestTimeout},
		base: config.URL + "/v1/vouchers/" + config.VoucherID, patience: config.Patience,
	}
}

func (c *client) close() { c.http.CloseIdleConnections() }

// get decodes a route's JSON into reply. Its error is safe to print.
func (c *client) get(ctx context.Context, path string, reply any) error {
	for giveUp := time.Now().Add(c.patience); ; {
		mayRetry, err := c.try(ctx, path, reply)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !mayRetry || time.Now().After(giveUp):
			return errors.New(printable(err.Error()))
		}
		pause.For(ctx, retryEvery)
	}
}

func (c *client) try(ctx context.Context, path string, reply any) (mayRetry bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := c.http.Do(request)
	if err != nil {
		return c.hasAnswered, err
	}
	defer response.Body.Close()
	c.hasAnswered = true
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return true, err
	}
	if response.StatusCode != http.StatusOK {
		return isTemporary(response.StatusCode), problemOf(response.StatusCode, body)
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return false, fmt.Errorf("the answer is not voucherd's: %w", err)
	}
	return false, nil
}

func isTemporary(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

func problemOf(status int, body []byte) error {
	var problem struct {
		Code   string `json:"code"`
		Detail string `json:"detail"`
	}
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" {
		return fmt.Errorf("the answer is %d %s, and not voucherd's", status, http.StatusText(status))
	}
	return fmt.Errorf("%d %s: %s", status, problem.Code, problem.Detail)
}
