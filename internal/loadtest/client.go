package loadtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

// requestTimeout is twice the time within which voucherd answers.
const requestTimeout = 10 * time.Second

type client struct {
	http   *http.Client
	config Config
}

func newClient(config Config) *client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: config.Connections, DisableCompression: true}
	return &client{http: &http.Client{Transport: transport, Timeout: requestTimeout}, config: config}
}

func (c *client) close() { c.http.CloseIdleConnections() }

// reply has the fields that a rehearsal reads, of whichever route.
type reply struct {
	status int

	ID         string      `json:"id"`
	UserID     string      `json:"user_id"`
	Version    int64       `json:"version"`
	Remaining  int         `json:"remaining"`
	Waiting    int         `json:"waiting"`
	ServerTime domain.Time `json:"server_time"`

	Ticket     domain.Ticket `json:"ticket"`
	Randomness string        `json:"randomness"`
	Source     string        `json:"source"`
	Chain      string        `json:"chain"`
	Round      int64         `json:"round"`
	DrawAt     domain.Time   `json:"draw_at"`
	ClosedAt   domain.Time   `json:"closed_at"`

	Code    string `json:"code"`
	Detail  string `json:"detail"`
	OrderID string `json:"order_id"`

	Items []reply `json:"items"`
	Next  string  `json:"next"`
}

func (r *reply) problem() error {
	if r.Code == "" {
		return fmt.Errorf("the answer is %d %s, and not voucherd's", r.status, http.StatusText(r.status))
	}
	return fmt.Errorf("%d %s: %s", r.status, r.Code, r.Detail)
}

func (c *client) do(ctx context.Context, method, url string, header http.Header, body string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := c.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	answer := reply{status: response.StatusCode}
	_ = json.Unmarshal(data, &answer) // A proxy's error page is not JSON.
	return answer, nil
}

// admin makes a call that is safe to repeat, until it succeeds or is refused for good.
func (c *client) admin(ctx context.Context, method, path, body string) (reply, error) {
	header := http.Header{"Authorization": {"Bearer " + c.config.AdminKey}, "Cache-Control": {"no-cache"}}
	giveUp := time.Now().Add(c.config.Patience)
	for attempt := 0; ; attempt++ {
		answer, err := c.do(ctx, method, c.config.URLs[attempt%len(c.config.URLs)]+path, header, body)
		if err == nil && answer.status/100 == 2 {
			return answer, nil
		}
		if err == nil {
			err = answer.problem()
		}
		if answer.status/100 == 4 || time.Now().After(giveUp) || !pause.For(ctx, 250*time.Millisecond) {
			return answer, err
		}
	}
}
