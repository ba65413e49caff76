package main

import "sync"

// refunds stands for a table in which a payment's id is unique. Yours must outlive a crash: insert
// the row before you ask the provider, and ask again for rows that were never marked as done.
type refunds struct {
	mu   sync.Mutex
	done map[string]bool
}

// giveBack is the one place that returns money, and it acts once for each payment. No answer of
// voucherd says whether money is still owed, since a repeated request gets the same answer.
func (s *shop) giveBack(paymentID string) error {
	s.refunds.mu.Lock()
	defer s.refunds.mu.Unlock()
	if s.refunds.done[paymentID] {
		return nil
	}
	idempotencyKey := "refund-" + paymentID
	if err := s.provider.refund(paymentID, idempotencyKey); err != nil {
		return err
	}
	s.refunds.done[paymentID] = true
	return nil
}
