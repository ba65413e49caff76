package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	requestTimeout = 15 * time.Second
	// longestRetryAfter keeps a receiver's mistake from stopping its events for good.
	longestRetryAfter = time.Hour
	// drainedBytes is how much of a reply is read, so that its connection can be used again.
	drainedBytes = 64 << 10
)

// Secret signs messages.
type Secret struct{ signer *standardwebhooks.Webhook }

// ParseSecret reads a secret of the form whsec_BASE64. Its error does not quote the text.
func ParseSecret(text string) (Secret, error) {
	text = strings.TrimSpace(text)
	signer, err := standardwebhooks.NewWebhook(text)
	if err != nil || !strings.HasPrefix(text, "whsec_") {
		return Secret{}, errors.New("it must be whsec_ and then base64, as from `echo whsec_$(openssl rand -base64 32)`")
	}
	return Secret{signer}, nil
}

// result is how one try has ended.
type result struct {
	// err is nil if the endpoint has accepted the message.
	err error
	// status is zero without an answer.
	status     int
	retryAfter time.Duration
}

var busyStatuses = []int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// isRefusal says that the receiver has seen the message and rejected it, as opposed to being down or busy.
func (r result) isRefusal() bool { return r.status != 0 && !slices.Contains(busyStatuses, r.status) }

func (r result) asksToSlowDown() bool {
	return r.status == http.StatusTooManyRequests || r.retryAfter > 0
}

// client makes single tries at one endpoint.
type client struct {
	url     string
	secrets []Secret
	http    *http.Client
}

func newClient(endpoint Endpoint, secrets []Secret) *client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = mostInFlight
	return &client{url: endpoint.url, secrets: secrets, http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (c *client) post(ctx context.Context, message *Message) result {
	request, err := c.signedRequest(ctx, message)
	if err != nil {
		return result{err: withoutURL(err)}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result{err: withoutURL(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, drainedBytes) // The status is all that counts.
	if response.StatusCode/100 == 2 {
		return result{status: response.StatusCode}
	}
	return result{
		err:    fmt.Errorf("the endpoint answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)),
		status: response.StatusCode, retryAfter: min(parseRetryAfter(response.Header.Get("Retry-After")), longestRetryAfter),
	}
}

func (c *client) signedRequest(ctx context.Context, message *Message) (*http.Request, error) {
	body, now := message.body(), time.Now()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	signatures := make([]string, len(c.secrets))
	for i, secret := range c.secrets {
		if signatures[i], err = secret.signer.Sign(message.ID, now, body); err != nil {
			return nil, err
		}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "voucherd")
	request.Header.Set(standardwebhooks.HeaderWebhookID, message.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}

// withoutURL keeps a user's name and the query out of the logs.
func withoutURL(err error) error {
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		return failure.Err
	}
	return err
}

// parseRetryAfter takes seconds or a date, and gives zero for anything else.
func parseRetryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if moment, err := http.ParseTime(header); err == nil {
		return max(time.Until(moment), 0)
	}
	return 0
}
