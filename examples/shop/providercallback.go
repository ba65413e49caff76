package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const callbackPatience = time.Hour

type paymentCallback struct {
	PaymentID string `json:"payment_id"`
	VoucherID string `json:"voucher_id"`
	OrderID   string `json:"order_id"`
}

// callBack calls the shop until it acknowledges, as real providers do.
func (p *provider) callBack(taken payment) {
	callback := paymentCallback{PaymentID: taken.ID, VoucherID: taken.VoucherID, OrderID: taken.OrderID}
	attempt := func() (struct{}, error) { return struct{}{}, p.sendCallback(callback) }
	if _, err := backoff.Retry(context.Background(), attempt, backoff.WithMaxElapsedTime(callbackPatience)); err != nil {
		log.Printf("the provider has given up on the callback for %s: %v", taken.ID, err)
		return
	}
	p.countCallback(taken.ID)
}

func (p *provider) sendCallback(callback paymentCallback) error {
	body, err := json.Marshal(callback)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := p.signer.Sign(callback.PaymentID, now, body)
	if err != nil {
		return err
	}
	outgoing, err := http.NewRequest(http.MethodPost, p.callbackURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	outgoing.Header.Set(standardwebhooks.HeaderWebhookID, callback.PaymentID)
	outgoing.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	outgoing.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := httpClient.Do(outgoing)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the shop has answered %s", response.Status)
	}
	return nil
}

// verifyCallback is the part of a provider's library that the shop's handler calls.
func (p *provider) verifyCallback(r *http.Request) (paymentCallback, error) {
	var callback paymentCallback
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return callback, err
	}
	if err := p.signer.Verify(body, r.Header); err != nil {
		return callback, err
	}
	err = json.Unmarshal(body, &callback)
	return callback, err
}
