package ordering

// Queued counts the requests that no worker has taken up yet.
func (s *Service) Queued() int {
	s.admission.mu.Lock()
	defer s.admission.mu.Unlock()
	return s.admission.queued
}

// Sharing counts the callers that wait for another's read.
func (s *Service) Sharing() int {
	s.admission.mu.Lock()
	defer s.admission.mu.Unlock()
	return s.admission.crowd.sharing
}
