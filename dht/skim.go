package dht

// Skim is Peek without a caller that compares, and so reads in full.
func (s *Search) Skim(names []string) { s.Get(names) }
