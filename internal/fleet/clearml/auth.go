package clearml

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
)

const (
	defaultTokenLife = 30 * 24 * time.Hour
	maxTokenLife     = 365 * 24 * time.Hour
	maxAuthorization = 4096

	// A client may fail failureBurst times, and then once each failureEvery.
	failureBurst = 10
	failureEvery = 6 * time.Second

	maxTokens = 10_000
)

// authenticator checks the credentials of callers. A client that has failed too often is refused even with the right secret,
// or it could go on guessing. Tokens already seen still pass, so it cannot silence its neighbours behind a NAT.
type authenticator struct {
	credentials map[string]Credential

	// admitting spans each check, so that parallel guesses cannot outrun the count.
	admitting sync.Mutex
	failures  *ratelimit.PerClient
	// tokens has the digests of those seen lately.
	tokens *lru.Cache[[sha256.Size]byte, struct{}]
}

func newAuthenticator(credentials []Credential) *authenticator {
	tokens, _ := lru.New[[sha256.Size]byte, struct{}](maxTokens) // it refuses only a size below 1
	a := &authenticator{credentials: map[string]Credential{}, failures: ratelimit.New(failureEvery, failureBurst), tokens: tokens}
	for _, credential := range credentials {
		credential = credential.normalized()
		a.credentials[credential.Key] = credential
	}
	return a
}

func unauthorized(subcode int, cause string) error {
	return refuse(http.StatusUnauthorized, subcode, "Unauthorized: %s", cause)
}

var (
	errWrongSecret = unauthorized(subcodeWrongSecret, "wrong key or secret")
	errBadToken    = unauthorized(subcodeBadToken, "the token is invalid, or its credential has changed")
)

func (a *authenticator) admit(authorization string, client netip.Addr) (Credential, error) {
	scheme, value, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	value = strings.TrimSpace(value)
	var check func(string) (Credential, error)
	switch strings.ToLower(scheme) {
	case "":
		return Credential{}, unauthorized(subcodeNoCredentials, "no credentials were sent")
	case "basic":
		check = a.checkSecret
	case "bearer":
		check = a.checkToken
	default:
		return Credential{}, unauthorized(subcodeUnknownScheme, "use Basic or Bearer authorization")
	}

	a.admitting.Lock()
	defer a.admitting.Unlock()
	if a.failures.Exhausted(client) && !a.tokens.Contains(sha256.Sum256([]byte(value))) {
		return Credential{}, refuse(http.StatusTooManyRequests, 0, "Too many failed logins from this address: wait %s", failureEvery)
	}
	credential, err := check(value)
	if errors.Is(err, errWrongSecret) || errors.Is(err, errBadToken) {
		a.failures.Spend(client)
	}
	return credential, err
}

func (a *authenticator) checkSecret(value string) (Credential, error) {
	pair, err := base64.StdEncoding.DecodeString(value)
	key, secret, found := strings.Cut(string(pair), ":")
	if err != nil || !found {
		return Credential{}, unauthorized(subcodeMalformedBasic, "Basic authorization must be KEY:SECRET in base64")
	}
	credential, known := a.credentials[strings.TrimSpace(key)]
	sent, wanted := sha256.Sum256([]byte(strings.TrimSpace(secret))), sha256.Sum256([]byte(credential.Secret))
	if !hmac.Equal(sent[:], wanted[:]) || !known {
		return Credential{}, errWrongSecret
	}
	return credential, nil
}

// claims has what ClearML's client reads from a token. The subject is the credential's key.
type claims struct {
	jwt.RegisteredClaims
	APIVersion    string `json:"api_version"`
	ServerVersion string `json:"server_version"`
	FeatureSet    string `json:"feature_set"`
}

// signingKey depends on the credential alone, so its tokens hold on every instance and end when it changes.
func (c Credential) signingKey() []byte {
	mac := hmac.New(sha256.New, []byte(c.Secret))
	mac.Write([]byte("swarmvitals serving token\x00" + c.Key + "\x00" + c.Tenant))
	return mac.Sum(nil)
}

func (a *authenticator) checkToken(token string) (Credential, error) {
	if len(token) > maxAuthorization {
		return Credential{}, errBadToken
	}
	var said claims
	_, err := jwt.ParseWithClaims(token, &said, func(*jwt.Token) (any, error) {
		credential, known := a.credentials[said.Subject]
		if !known {
			return nil, errBadToken
		}
		return credential.signingKey(), nil
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Credential{}, unauthorized(subcodeBadToken, "the token has expired")
	case err != nil:
		return Credential{}, errBadToken
	}
	a.remember(token)
	return a.credentials[said.Subject], nil
}

func (a *authenticator) remember(token string) {
	a.tokens.Add(sha256.Sum256([]byte(token)), struct{}{})
}

func (a *authenticator) issue(credential Credential, life time.Duration) (string, error) {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		RegisteredClaims: jwt.RegisteredClaims{ID: newID(), Subject: credential.Key, ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))},
		APIVersion:       apiVersion,
		ServerVersion:    serverVersion,
		FeatureSet:       "basic",
	}).SignedString(credential.signingKey())
	if err != nil {
		return "", err
	}
	a.remember(token)
	return token, nil
}

func (s *Service) login(_ context.Context, r request) (any, error) {
	var fields struct {
		ExpirationSec number `json:"expiration_sec"`
	}
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	// ClearML's client sends this one field in the query.
	if asked := r.query.Get("expiration_sec"); asked != "" && fields.ExpirationSec.UnmarshalJSON([]byte(asked)) != nil {
		return nil, invalid("expiration_sec must be a number")
	}
	life := defaultTokenLife
	if fields.ExpirationSec >= 1 {
		life = fields.ExpirationSec.seconds(maxTokenLife)
	}
	token, err := s.authenticator.issue(r.Credential, life)
	return map[string]string{"token": token}, err
}
