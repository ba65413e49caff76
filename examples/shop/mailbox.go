package main

import (
	"context"
	"slices"
	"sync"
)

// mailbox stands for email. Its messages are shown under "My vouchers".
type mailbox struct {
	mu     sync.Mutex
	byUser map[string][]message
}

// message tells a buyer that a waiting list or a draw has given them an order.
type message struct {
	Title, VoucherID, OrderID string
}

// tellWinner must not be put off: the time to pay runs whether or not the winner is looking.
func (s *shop) tellWinner(ctx context.Context, won event) error {
	prize, err := s.backend.readVoucher(ctx, won.VoucherID)
	if err != nil {
		return err
	}
	s.mailbox.send(won.UserID, message{Title: prize.Title, VoucherID: won.VoucherID, OrderID: won.OrderID})
	return nil
}

func (m *mailbox) send(userID string, news message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byUser[userID] = append(m.byUser[userID], news)
}

func (m *mailbox) messagesOf(userID string) []message {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.byUser[userID])
}
