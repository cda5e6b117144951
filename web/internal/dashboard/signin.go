package dashboard

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/signin"
)

var (
	errBadForm  = httpx.Refuse(http.StatusBadRequest, "The form could not be read. It is malformed, or over the limit of 1 MiB.")
	errSignInTo = httpx.Refuse(http.StatusUnauthorized, "Only the operator can do that. Sign in, and try again.")
)

func (s *dashboard) routeSignIn() {
	s.route("GET "+signin.Path, s.getSignInPage, httpx.Param{Name: "token"}, httpx.Param{Name: "refused"})
	s.route("POST "+signin.Path, s.postSignIn)
	s.route("POST /sign-out", s.postSignOut)
}

// forOperator refuses a visitor.
func (s *dashboard) forOperator(h pageHandler) pageHandler {
	if s.Operator {
		return h
	}
	return func(visit) error { return errSignInTo }
}

func (s *dashboard) getSignInPage(v visit) error {
	if v.r.URL.Query().Has("token") {
		return s.followSignInLink(v)
	}
	page := templates.SignInView{Next: s.pageOfSite(v.r.Referer())}
	if v.r.URL.Query().Has("refused") {
		page.Refusal = "The link did not sign you in. Ask for a new one, or paste the token."
	}
	v.w.Header().Set("Cache-Control", "no-store")
	return v.render(http.StatusOK, v.page.SignIn(page))
}

// followSignInLink leaves the address that has the token at once, and loads nothing from it.
func (s *dashboard) followSignInLink(v visit) error {
	v.w.Header().Set("Referrer-Policy", "no-referrer")
	err := s.signIn(v, v.param("token"))
	if err == nil {
		return v.redirect(s.pageOfSite(""))
	}
	refusal := s.Explain(v.w, v.r, err)
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("Refresh", "0; url="+s.pathTo(signin.Path)+"?refused")
	http.Error(v.w, refusal.Detail, refusal.Status)
	return nil
}

func (s *dashboard) postSignIn(v visit) error {
	if v.r.ParseForm() != nil {
		return errBadForm
	}
	next := s.pageOfSite(v.r.PostForm.Get("next"))
	if err := s.signIn(v, signin.TokenIn(v.r.PostForm.Get("token"))); err != nil {
		refusal := s.Explain(v.w, v.r, err)
		return v.render(refusal.Status, v.page.SignIn(templates.SignInView{Next: next, Refusal: refusal.Detail}))
	}
	return v.redirect(next)
}

func (s *dashboard) signIn(v visit, token string) error {
	overTLS := s.Proxies.Scheme(v.r) == "https" || strings.HasPrefix(v.r.Header.Get("Origin"), "https://")
	return s.Gate.SignIn(v.w, v.r, token, overTLS)
}

func (s *dashboard) postSignOut(v visit) error {
	s.Gate.SignOut(v.w, v.r)
	return v.redirect(s.pageOfSite(v.r.Referer()))
}

// pageOfSite returns the path and query of a link if they are this site's, and otherwise the path of the front page.
func (s *dashboard) pageOfSite(link string) string {
	page, err := url.Parse(link)
	if err != nil || page.Path != path.Clean(page.Path) || !strings.HasPrefix(page.Path, s.BasePath+"/") || page.Path == s.BasePath+signin.Path {
		return s.pathTo("/")
	}
	return (&url.URL{Path: page.Path, RawPath: page.RawPath, RawQuery: page.RawQuery}).String()
}

// pathTo returns a page's path as a header must have it.
func (s *dashboard) pathTo(page string) string {
	return (&url.URL{Path: s.BasePath + page}).EscapedPath()
}

// redirect sends the browser on to a path of this site.
func (v visit) redirect(to string) error {
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}
