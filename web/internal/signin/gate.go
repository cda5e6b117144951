// Package signin tells the operator from visitors: by the token in a header, or by a cookie that was signed with it.
// It keeps no sessions, so a sign-in outlasts a restart and holds on every instance that has the token.
package signin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const (
	// A client has this many wrong guesses at once, and then one more at each interval.
	guessBurst    = 10
	guessInterval = 10 * time.Second
	// unguessable is the length of the tokens that the monitor makes.
	unguessable = 26
)

// The refusals of a token.
var (
	ErrWrongToken = httpx.Refuse(http.StatusUnauthorized, "That is not this monitor's token. On its machine, swarmvitals login prints a link that has it.")
	ErrTooMany    = httpx.Refuse(http.StatusTooManyRequests, "Too many wrong tokens have come from your address. Try again in a minute.").RetryAfter(guessInterval)
)

// Gate admits the operator of one site. It is safe for concurrent use.
type Gate struct {
	// token is empty if the site has no operator.
	token string
	// path is the one under which the browser sends the cookie.
	path    string
	proxies httpx.Proxies

	// mu is held from the look at a client's guesses until a wrong one is counted.
	mu      sync.Mutex
	guesses *ratelimit.PerClient
}

// New returns the Gate of the site under a base path.
func New(token, basePath string, proxies httpx.Proxies) *Gate {
	return &Gate{token: token, path: cookiePath(basePath), proxies: proxies, guesses: ratelimit.New(guessInterval, guessBurst)}
}

// TakeOver goes on counting the wrong guesses of the Gate from before a reload.
func (g *Gate) TakeOver(previous *Gate) {
	previous.mu.Lock()
	guesses := previous.guesses
	previous.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.guesses = guesses
}

// Admits reports whether a request is the operator's. A wrong token is an error, so that a script does not take
// the visitor's view for the whole. A cookie that no longer holds is only removed.
func (g *Gate) Admits(w http.ResponseWriter, r *http.Request) (bool, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return g.hasSession(w, r), nil
	}
	err := g.judge(g.proxies.Client(r), same(token, g.token))
	return err == nil, err
}

// judge counts a wrong guess. A client that has had too many is refused even the right token, or it could go on guessing.
// A token that cannot be guessed is exempt, so that visitors behind the operator's proxy cannot lock the operator out.
func (g *Gate) judge(client netip.Addr, right bool) error {
	right = right && g.token != ""
	if right && len(g.token) >= unguessable {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.guesses.Exhausted(client):
		return ErrTooMany
	case !right:
		g.guesses.Spend(client)
		return ErrWrongToken
	}
	return nil
}

// same compares secrets in a time that says nothing of their content or length.
func same(a, b string) bool {
	sumOfA, sumOfB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(sumOfA[:], sumOfB[:]) == 1
}
