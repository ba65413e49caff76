package main

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

var errUnknownPayment = errors.New("the provider has no such payment")

// provider is a pretend payment provider. Your provider's own library takes the place of the files
// provider*.go, so there is nothing to copy from them.
type provider struct {
	callbackURL string
	signer      *standardwebhooks.Webhook

	mu         sync.Mutex
	payments   map[string]*payment
	takenIDs   []string // in the order in which they were paid
	refundKeys map[string]bool
}

// paymentRequest is what the shop tells the provider. The two ids come back in the callback.
type paymentRequest struct {
	Title, Currency    string
	Amount             int64
	VoucherID, OrderID string
	EndsAt             time.Time
	ReturnPath         string
}

type payment struct {
	paymentRequest
	ID    string
	Taken bool
	// Callbacks counts those that the shop has acknowledged.
	Callbacks int
	GivenBack int64
}

// Open says whether the buyer can still pay.
func (p payment) Open() bool { return !p.Taken && time.Now().Before(p.EndsAt) }

func newProvider(callbackURL string) (*provider, error) {
	signer, err := standardwebhooks.NewWebhookRaw([]byte(rand.Text()))
	if err != nil {
		return nil, err
	}
	return &provider{callbackURL: callbackURL, signer: signer, payments: map[string]*payment{}, refundKeys: map[string]bool{}}, nil
}

// openSession returns the page on which the buyer pays.
func (p *provider) openSession(asked paymentRequest) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := "pay_" + rand.Text()
	p.payments[id] = &payment{paymentRequest: asked, ID: id}
	return "/provider/" + id
}

func (p *provider) find(paymentID string) (payment, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, ok := p.payments[paymentID]
	if !ok {
		return payment{}, false
	}
	return *found, true
}

// take charges the buyer, unless the session has been paid or has ended.
func (p *provider) take(paymentID string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	session := p.payments[paymentID]
	if !session.Open() {
		return false
	}
	session.Taken = true
	p.takenIDs = append(p.takenIDs, paymentID)
	return true
}

func (p *provider) countCallback(paymentID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.payments[paymentID].Callbacks++
}

// refund pays out once for each idempotency key.
func (p *provider) refund(paymentID, idempotencyKey string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	refunded, ok := p.payments[paymentID]
	if !ok {
		return errUnknownPayment
	}
	if !p.refundKeys[idempotencyKey] {
		p.refundKeys[idempotencyKey] = true
		refunded.GivenBack += refunded.Amount
	}
	return nil
}

func (p *provider) takenPayments() []payment {
	p.mu.Lock()
	defer p.mu.Unlock()
	var taken []payment
	for _, id := range p.takenIDs {
		taken = append(taken, *p.payments[id])
	}
	return taken
}

func (p *provider) paymentsOf(orderID string) []payment {
	return slices.DeleteFunc(p.takenPayments(), func(taken payment) bool { return taken.OrderID != orderID })
}
