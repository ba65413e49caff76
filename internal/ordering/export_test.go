package ordering

// Queued counts the requests that no worker has taken up yet.
func (s *Service) Queued() int {
	s.admission.mu.Lock()
	defer s.admission.mu.Unlock()
	return s.admission.queued
}
