package ordering

import (
	"context"
	"sync"

	"voucherd/domain"
	"voucherd/redisscripts"
)

// idSource hands out ids from a block. The health check renews the block twice a second, so an id
// tells its time, and a lone order does not wait for one.
type idSource struct {
	gate *redisscripts.Gate

	mu   sync.Mutex
	next domain.ID
	left int
}

func (s *idSource) renew(ctx context.Context) error {
	first, count, err := s.gate.ReserveIDs(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next, s.left = first, count
	return nil
}

// assign gives an id to each command that lacks one.
func (s *idSource) assign(ctx context.Context, requests []*request) error {
	for {
		requests = s.assignFromBlock(requests)
		if len(requests) == 0 {
			return nil
		}
		if err := s.renew(ctx); err != nil {
			return err
		}
	}
}

func (s *idSource) assignFromBlock(requests []*request) (rest []*request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range requests {
		if r.command.ID != 0 || !r.mayWrite() {
			continue
		}
		if s.left == 0 {
			return requests[i:]
		}
		r.command.ID = s.next
		s.next++
		s.left--
	}
	return nil
}
