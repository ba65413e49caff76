package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// event leaves out the redemption code that an OrderPaid has, so that it is never logged or shown.
type event struct {
	Type      string    `json:"type"`
	At        time.Time `json:"at"`
	Actor     string    `json:"actor"`
	VoucherID string    `json:"voucher_id"`
	OrderID   string    `json:"order_id"`
	UserID    string    `json:"user_id"`
	Ticket    string    `json:"ticket"`
}

// receiveWebhook answers 2xx only once the event is dealt with. Until then voucherd sends it again.
func (s *shop) receiveWebhook(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err := s.webhookVerifier.Verify(body, r.Header); err != nil {
		http.Error(w, "the webhook is not voucherd's: "+err.Error(), http.StatusUnauthorized)
		return
	}
	var webhook struct {
		Data event `json:"data"`
	}
	if err := json.Unmarshal(body, &webhook); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id := r.Header.Get(standardwebhooks.HeaderWebhookID)
	if err := s.handleOnce(r.Context(), id, webhook.Data); err != nil {
		log.Printf("webhook %s is not handled yet: %v", id, err)
		http.Error(w, "send it again later", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// webhookLog stands for a table in which a webhook's id is unique, and its lock for a transaction.
// Yours would lock only the row of that id, so that one slow webhook holds up no other.
type webhookLog struct {
	mu          sync.Mutex
	handled     []handledWebhook
	repeatsByID map[string]int
}

type handledWebhook struct {
	id    string
	Event event
}

// handleOnce skips an id that it knows, since an event may arrive more than once.
func (s *shop) handleOnce(ctx context.Context, id string, happened event) error {
	s.webhooks.mu.Lock()
	defer s.webhooks.mu.Unlock()
	if _, known := s.webhooks.repeatsByID[id]; known {
		s.webhooks.repeatsByID[id]++
		return nil
	}
	if err := s.actOn(ctx, happened); err != nil {
		return err
	}
	s.webhooks.repeatsByID[id] = 0
	s.webhooks.handled = append(s.webhooks.handled, handledWebhook{id: id, Event: happened})
	return nil
}

// actOn accepts the types that it does not need. Refusing them would hold up the events behind them.
func (s *shop) actOn(ctx context.Context, happened event) error {
	switch {
	case happened.Type == "VoucherOrdered" && happened.Ticket != "":
		return s.tellWinner(ctx, happened)
	case happened.Type == "OrderRefunded":
		return s.giveBackRefunded(ctx, happened)
	}
	return nil
}

// giveBackRefunded returns the money for an order that support has refunded. voucherd moves none.
func (s *shop) giveBackRefunded(ctx context.Context, happened event) error {
	refunded, err := s.backend.readOrder(ctx, happened.VoucherID, happened.OrderID)
	if err != nil {
		return err
	}
	if refunded.PaymentReference == "" { // It was free.
		return nil
	}
	err = s.giveBack(refunded.PaymentReference)
	if errors.Is(err, errUnknownPayment) { // Another try would not mend that.
		log.Printf("order %s is refunded, but the provider does not know its payment %q", refunded.ID, refunded.PaymentReference)
		return nil
	}
	return err
}
