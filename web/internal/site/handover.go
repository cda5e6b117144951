package site

// TakeOver makes s the successor of a site with older settings. Call it before s gets a request.
func (s *Site) TakeOver(previous *Site) {
	s.Close()
	s.Lifetime, s.Close, s.Streams = previous.Lifetime, previous.Close, previous.Streams
	s.diagnoses, s.reaches, s.kept = previous.diagnoses, previous.reaches, previous.kept
	s.Gate.TakeOver(previous.Gate)
	previous.visitor.successor.Store(s.visitor)
	previous.operator.successor.Store(s.seenWith(previous.Token))
	previous.Refresh() // which wakes its streams
}

// Latest returns the site that has taken over from s, or else s. A request that outlasts a reload goes on with it.
func (s *Site) Latest() *Site {
	for s.successor.Load() != nil {
		s = s.successor.Load()
	}
	return s
}
