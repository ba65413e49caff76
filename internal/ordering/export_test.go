package ordering

// Queued counts the requests that no worker has taken up yet.
func (s *Service) Queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queued
}
