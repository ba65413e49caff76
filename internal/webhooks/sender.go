package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"voucherd/internal/failures"
	"voucherd/internal/pause"
)

const (
	// exchangeEvery is how often a sender writes its outcomes to the queue and reads new messages.
	exchangeEvery = 100 * time.Millisecond
	standbyEvery  = 500 * time.Millisecond
	// A parked message is tried once in a while, for as long as the specification suggests.
	retryParkedEvery, retryParkedFor = time.Hour, 72 * time.Hour
	// retriesAtOnce is how many parked messages are tried in a second at most.
	retriesAtOnce = 500
)

var (
	errStandby = errors.New("another instance sends, or the endpoint's place is being set")
	errGone    = errors.New("the endpoint has answered 410 Gone, so nothing is sent to it until `voucherd webhooks resend`")
)

// runSender sends from the queue, or stands by, until the context ends.
func (w *worker) runSender(ctx context.Context) {
	client, holder := newClient(w.Endpoint, w.Secrets), rand.Text()
	defer client.http.CloseIdleConnections()
	failed := &failures.Reporter{Logger: w.logger, Count: w.countFailure, Message: "webhooks have stopped, and lose nothing; selling goes on"}
	for running := true; running; running = pause.For(ctx, standbyEvery) {
		s := &sender{worker: w, client: client, holder: holder, schedule: newSchedule(), tries: make(chan try, mostInFlight)}
		if err := s.run(ctx); ctx.Err() == nil && !errors.Is(err, errStandby) {
			failed.Report(err)
		}
	}
}

// sender is one turn at sending: from taking the lease to the first error.
type sender struct {
	*worker
	client   *client
	holder   string
	schedule *schedule
	tries    chan try
	requests sync.WaitGroup

	// leasedAt is when the lease was last asked for, and loaded the last place read from the queue.
	leasedAt time.Time
	loaded   int64
	// rewinds is the endpoint's Standing.Rewinds when this turn began.
	rewinds int64
	// outcomes are not yet in the store.
	outcomes  Outcomes
	lastError string
	warnedAt  time.Time
}

type try struct {
	delivery *delivery
	result
}

// run always ends with an error.
func (s *sender) run(ctx context.Context) error {
	if err := s.Store.Migrate(ctx); err != nil {
		return err
	}
	if err := s.exchange(ctx); err != nil {
		return err
	}
	sending, stopSending := context.WithCancel(ctx)
	defer s.leave(ctx, stopSending)
	s.requests.Go(func() { // The queue can be sent without the log.
		if err := markKnownToPostgres(sending, s.Log, s.Name); err != nil && sending.Err() == nil {
			s.logger.Warn().Err(err).Msg("could not note the endpoint in the log's server")
		}
	})
	ticker := time.NewTicker(exchangeEvery)
	defer ticker.Stop()
	for {
		s.startTries(sending)
		var err error
		select {
		case ended := <-s.tries:
			err = s.finish(ctx, ended)
		case <-ticker.C:
			err = s.exchange(ctx)
		case <-ctx.Done():
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
}

func (s *sender) startTries(ctx context.Context) {
	// An instance that was frozen may have lost the lease.
	for now := time.Now(); now.Sub(s.leasedAt) < lease; {
		d := s.schedule.take(now)
		if d == nil {
			return
		}
		s.requests.Go(func() { s.tries <- try{d, s.client.post(ctx, &d.Message)} })
	}
}

func (s *sender) finish(ctx context.Context, ended try) error {
	d := ended.delivery
	switch s.schedule.finish(d, ended.result, time.Now()) {
	case delivered:
		s.outcomes.Done = append(s.outcomes.Done, d.Message)
		s.meters.Delivered.Inc()
		return nil
	case parked:
		s.outcomes.Parked = append(s.outcomes.Parked, Parked{ID: d.ID, Error: storableText(ended.err)})
		s.sampledLogger.Error().Err(ended.err).Str("webhook_id", d.ID).Msg("parked an event that fails while others pass; see `voucherd webhooks status`")
	case retried, stillParked:
	}
	s.meters.Failed.Inc()
	s.lastError = storableText(ended.err)
	if time.Since(s.warnedAt) > time.Minute && ctx.Err() == nil {
		s.warnedAt = time.Now()
		s.logger.Warn().Err(ended.err).Str("webhook_id", d.ID).Msg("a webhook has failed, and will be tried again")
	}
	if ended.status != http.StatusGone {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return cmp.Or(s.Store.Disable(ctx, s.Name), errGone)
}

// storableText makes an error's text fit for Postgres. It may quote any bytes that a server has sent.
func storableText(err error) string {
	const longest = 300
	text := strings.ReplaceAll(err.Error(), "\x00", "")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

// leave writes down what the endpoint has accepted, and lets a standby take over at once.
func (s *sender) leave(ctx context.Context, stopSending func()) {
	stopSending()
	s.requests.Wait()
	close(s.tries)
	for ended := range s.tries {
		if ended.err == nil {
			s.outcomes.Done = append(s.outcomes.Done, ended.delivery.Message)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.settle(ctx)                                              // If this fails, they are sent again.
	_, _ = s.Store.HoldLease(ctx, SenderName(s.Name), s.holder, 0) // If this fails, the lease runs out.
}
