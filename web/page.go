package web

// routePages registers the dashboard.
func (s *Server) routePages() {}
