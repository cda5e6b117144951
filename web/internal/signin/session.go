package signin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// SessionLength is how long a browser stays signed in.
const SessionLength = 30 * 24 * time.Hour

// SignIn gives the browser a session if the token is right. A secure one is sent back only over TLS. Its error is a problem.
func (g *Gate) SignIn(w http.ResponseWriter, r *http.Request, token string, secure bool) error {
	if err := g.judge(g.proxies.Client(r), same(token, g.token)); err != nil {
		return err
	}
	end := strconv.FormatInt(time.Now().Add(SessionLength).Unix(), 10)
	g.setCookie(w, r, end+"."+g.signature(end), int(SessionLength.Seconds()), secure)
	return nil
}

// SignOut has the browser forget its session.
func (g *Gate) SignOut(w http.ResponseWriter, r *http.Request) { g.setCookie(w, r, "", -1, false) }

// hasSession counts a cookie with a wrong signature as a guess, since anyone can sign one with a guessed token.
func (g *Gate) hasSession(w http.ResponseWriter, r *http.Request) bool {
	if r.Header["Cookie"] == nil {
		return false
	}
	cookie, err := r.Cookie(g.cookieName(r))
	if err != nil {
		return false
	}
	end, signature, _ := strings.Cut(cookie.Value, ".")
	refusal := g.judge(g.proxies.Client(r), same(signature, g.signature(end)))
	if errors.Is(refusal, ErrTooMany) {
		return false
	}
	seconds, _ := strconv.ParseInt(end, 10, 64) // what is no number has ended long ago
	if refusal != nil || time.Now().Unix() >= seconds {
		g.SignOut(w, r)
		return false
	}
	return true
}

func (g *Gate) signature(end string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte("swarmvitals session until " + end))
	return hex.EncodeToString(mac.Sum(nil))
}

func (g *Gate) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int, secure bool) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // a site on plain HTTP cannot have a Secure cookie
		Name: g.cookieName(r), Value: value, Path: g.path, MaxAge: seconds,
		HttpOnly: true, Secure: secure,
		SameSite: http.SameSiteLaxMode, // so that the link in an alert opens the operator's view
	})
}

// cookieName differs between the monitors of one host, since a browser does not keep cookies apart by port.
func (g *Gate) cookieName(r *http.Request) string {
	sum := sha256.Sum256([]byte(r.Host + g.path))
	return "swarmvitals-" + hex.EncodeToString(sum[:4])
}

func cookiePath(basePath string) string { return (&url.URL{Path: basePath + "/"}).EscapedPath() }
