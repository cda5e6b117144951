package web

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/signin"
)

// SignInLink returns the link that signs a browser in to the site at an address. Say whether a proxy is on the way.
func SignInLink(address, token string, proxied bool) string {
	return signin.Link(address, token, proxied)
}

// Header values are made once, because the hot routes allocate nothing.
var (
	anything = []string{"*"}
	noSniff  = []string{"nosniff"}
	noStore  = []string{"no-store"}
)

var errOtherSite = httpx.Refuse(http.StatusForbidden, "This request came from a page of another site. "+
	"If that page is the monitor's own, behind a proxy, give its address as --public-url.")

// admit is the one place that decides who is asking. It hands the request to that viewer's router,
// whose routes and pages have only that viewer's site to read from.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) {
	if r.Header["Authorization"] != nil && s.visitor.isCall(r) { // containers have credentials of their own
		s.visitor.clearML.ServeHTTP(w, r)
		return
	}
	isOperator, err := s.site.Gate.Admits(w, r)
	switch {
	case err != nil:
		s.visitor.refuse(w, r, err)
	case s.ownPages.Check(r) != nil && (isOperator || !s.isOpenToOtherSites(r)):
		s.visitor.refuse(w, r, errOtherSite)
	case isOperator:
		w.Header()["Cache-Control"] = noStore
		s.operator.api.ServeHTTP(w, r)
	default:
		s.visitor.api.ServeHTTP(w, r)
	}
}

// isOpenToOtherSites reports whether a script on any site may make this request as a visitor.
func (s *Server) isOpenToOtherSites(r *http.Request) bool {
	return s.site.PublicURL != "" && strings.HasPrefix(r.URL.Path, "/api/")
}

// publicOrigin returns the scheme and host of --public-url as a browser sends them, or nil.
func publicOrigin(publicURL string) *url.URL {
	public, err := url.Parse(publicURL)
	if err != nil || public.Host == "" {
		return nil
	}
	host := strings.ToLower(public.Host)
	if ascii, err := idna.ToASCII(host); err == nil {
		host = ascii
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
	return &url.URL{Scheme: public.Scheme, Host: strings.TrimSuffix(host, usualPort)}
}

// allowOtherSites lets scripts on other sites read a visitor's reply, once the operator has said that the site is public.
func (rt *router) allowOtherSites(w http.ResponseWriter, r *http.Request) bool {
	if rt.site.PublicURL == "" || rt.site.Operator {
		return false
	}
	w.Header()["Access-Control-Allow-Origin"] = anything
	if _, fromScript := r.Header["Origin"]; fromScript {
		w.Header()["Access-Control-Expose-Headers"] = anything
	}
	return true
}

func (rt *router) answerPreflight(w http.ResponseWriter, r *http.Request) {
	if rt.allowOtherSites(w, r) {
		w.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, POST")
		w.Header().Set("Access-Control-Allow-Headers", "*")
		w.Header().Set("Access-Control-Max-Age", "86400")
	}
	w.WriteHeader(http.StatusOK) // as ClearML does
}

var loopbackNames = []string{"", "localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback"}

// serveOnLoopback refuses a name that anyone can own. Its owner could point it at 127.0.0.1, and so let a page read the monitor.
func (s *Server) serveOnLoopback(w http.ResponseWriter, r *http.Request) {
	name := hostName(r.Host)
	switch {
	case httpx.ParseHost(name).IsValid(), slices.Contains(loopbackNames, name), strings.HasSuffix(name, ".localhost"):
	case s.public != nil && name == hostName(s.public.Host):
	default:
		w.Header()["X-Content-Type-Options"] = noSniff
		s.visitor.refuse(w, r, httpx.Refuse(http.StatusForbidden, "This monitor listens on loopback, and does not answer to the name %.255q. "+
			"To serve it under that name, give the site's address as --public-url.", name))
		return
	}
	s.ServeHTTP(w, r)
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func isLoopback(listening net.Addr) bool { return httpx.ParseHost(listening.String()).IsLoopback() }
