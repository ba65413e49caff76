// Package loadtest rehearses a sale through the public API, and judges it by what the buyers were
// told and what Postgres has.
package loadtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"voucherd/domain"
	"voucherd/internal/pause"
)

// Config describes a rehearsal.
type Config struct {
	// URLs share the buyers in turn.
	URLs         []string
	Stock, Users int
	Connections  int
	// Rate is the buyers a second. Zero sends them as fast as the connections allow.
	Rate float64
	// Patience bounds one buyer's retries, and a wait in which Postgres makes no progress.
	Patience time.Duration

	// Draw has the buyers enter a draw in place of ordering. Chain verifies it, if it uses a beacon.
	Draw  bool
	Chain domain.Beacon

	AdminKey string
	// Buyers order with Token if it is set, else with ServiceKey, else with AdminKey.
	ServiceKey string
	Token      func(userID string) (string, error)

	// OnProgress, if set, is told now and then how many buyers have their answer.
	OnProgress func(done, total int64)
}

// buyer is the outcome of one buyer's order or entry.
type buyer struct {
	// orderID is set if the buyer was told "you got one". refusal is set for any other decision.
	orderID, refusal string
	// ticket is set, in place of orderID, if the buyer was told "you are in".
	ticket domain.Ticket
	// failure is the last thing that went wrong, if there was no decision.
	failure string
	retries int
	// latency runs from the moment at which the buyer was meant to start.
	latency, answeredAfter time.Duration
}

type rehearsal struct {
	Config
	client    *client
	voucherID string
	buyers    []buyer
	started   time.Time
}

func userID(index int) string { return "rehearsal-" + strconv.Itoa(index) }

// Run creates a rehearsal voucher, sells it, pauses it and returns the result. An error means that
// there is no verdict.
func Run(ctx context.Context, config Config) (*Result, error) {
	r := &rehearsal{
		Config: config, client: newClient(config), buyers: make([]buyer, config.Users),
		voucherID: "rehearsal-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4]),
	}
	defer r.client.close()
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	defer func() { // Pause it, so that nobody buys what is left. If that fails, its title still warns.
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = r.client.admin(closing, http.MethodPatch, r.voucherPath(), `{"paused":true,"reason":"the rehearsal is over"}`)
	}()
	if r.Draw {
		if err := r.checkChain(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.sell(ctx); err != nil {
		return nil, err
	}
	result := r.measure(time.Since(r.started))
	finish := r.finishSale
	if r.Draw {
		finish = r.finishDraw
	}
	if err := finish(ctx, result); err != nil {
		return nil, err
	}
	return result, nil
}

func (r *rehearsal) finishSale(ctx context.Context, result *Result) error {
	stored, err := r.fetchStored(ctx, result)
	if err == nil {
		result.judge(r.buyers, stored)
	}
	return err
}

func (r *rehearsal) voucherPath() string { return "/v1/vouchers/" + r.voucherID }

func (r *rehearsal) prepare(ctx context.Context) error {
	for _, url := range r.URLs {
		if answer, err := r.client.do(ctx, http.MethodGet, url+"/readyz", nil, ""); err != nil || answer.status != http.StatusOK {
			return fmt.Errorf("%s is not ready (set --url): %w", url, cmp.Or(err, answer.problem()))
		}
	}
	var moreTerms string
	if r.Draw {
		moreTerms = drawTerms
	}
	body := fmt.Sprintf(`{"id":%q,"shop_id":%[1]q,"title":"Rehearsal: not for sale","subtitle":"Made by voucherd loadtest","visibility":"unlisted","stock":%d%s}`,
		r.voucherID, r.Stock, moreTerms)
	if _, err := r.client.admin(ctx, http.MethodPost, "/v1/vouchers", body); err != nil {
		return fmt.Errorf("create the rehearsal voucher: %w", err)
	}
	return nil
}

func (r *rehearsal) sell(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var next, done, failedInARow atomic.Int64
	nextBuyer := func() int { return int(next.Add(1)) - 1 }
	var workers sync.WaitGroup
	r.started = time.Now()
	for worker := range min(r.Connections, r.Users) {
		workers.Go(func() {
			for index := nextBuyer(); index < r.Users && ctx.Err() == nil; index = nextBuyer() {
				b := &r.buyers[index]
				if err := r.buy(ctx, index, worker); err != nil {
					abort(err)
				} else if b.failure == "" {
					failedInARow.Store(0)
				} else if failedInARow.Add(1) >= int64(r.Connections) {
					abort(fmt.Errorf("no buyer has had an answer for %s: %s", r.Patience, b.failure))
				}
				done.Add(1)
			}
		})
	}
	finished := make(chan struct{})
	go func() {
		workers.Wait()
		close(finished)
	}()
	ticker := time.NewTicker(200 * time.Millisecond)
	for {
		select {
		case <-finished:
			return context.Cause(ctx)
		case <-ticker.C:
			if r.OnProgress != nil {
				r.OnProgress(done.Load(), int64(r.Users))
			}
		}
	}
}

// buy orders or enters until there is a decision. With a limit of one, any retry is safe.
func (r *rehearsal) buy(ctx context.Context, index, worker int) error {
	b, intended := &r.buyers[index], time.Now()
	if r.Rate > 0 {
		intended = r.started.Add(time.Duration(float64(index) / r.Rate * float64(time.Second)))
		pause.For(ctx, time.Until(intended))
	}
	header, err := r.credentials(userID(index))
	if err != nil {
		return err
	}
	path := r.voucherPath() + "/orders"
	if r.Draw {
		path = r.voucherPath() + "/entry"
	}
	for giveUp := time.Now().Add(r.Patience); ; b.retries++ {
		url := r.URLs[(worker+b.retries)%len(r.URLs)] + path
		answer, err := r.client.do(ctx, http.MethodPost, url, header, "")
		b.latency, b.answeredAfter, b.failure = time.Since(intended), time.Since(r.started), ""
		switch {
		case r.Draw && answer.status/100 == 2 && answer.Ticket != "":
			b.ticket = answer.Ticket
			return nil
		case answer.status == http.StatusCreated && answer.ID != "":
			b.orderID = answer.ID
			return nil
		case answer.Code == "already_ordered" && b.retries > 0:
			b.orderID = answer.OrderID
			return nil
		case answer.status == http.StatusConflict:
			b.refusal = cmp.Or(answer.Code, "409")
			return nil
		case answer.status == http.StatusUnauthorized, answer.status == http.StatusForbidden:
			return fmt.Errorf("the buyers' key or token is refused: %w", answer.problem())
		}
		b.failure = cmp.Or(err, answer.problem()).Error()
		if time.Now().After(giveUp) || !pause.For(ctx, min(100*time.Millisecond<<min(b.retries, 4), time.Second)) {
			return nil
		}
	}
}

func (r *rehearsal) credentials(userID string) (http.Header, error) {
	if r.Token != nil {
		token, err := r.Token(userID)
		return http.Header{"Authorization": {"Bearer " + token}}, err
	}
	return http.Header{"Authorization": {"Bearer " + cmp.Or(r.ServiceKey, r.AdminKey)}, "X-User-Id": {userID}}, nil
}
