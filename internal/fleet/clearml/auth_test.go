package clearml

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func (c caller) login(query string) string {
	c.t.Helper()
	return parse[map[string]string](c.t, c.must("auth.login"+query, ""))["token"]
}

func TestAuthorization(t *testing.T) {
	forge := func(method jwt.SigningMethod, key any, subject string) string {
		token, err := jwt.NewWithClaims(method, jwt.MapClaims{"sub": subject, "exp": 1e10}).SignedString(key)
		if err != nil {
			t.Fatal(err)
		}
		return "Bearer " + token
	}
	for authorization, code := range map[string]string{
		basic(lab.Key, lab.Secret):                               "200/0",
		"basic  " + basic(lab.Key, lab.Secret+"\r\n")[6:]:        "200/0",
		forge(jwt.SigningMethodHS256, lab.signingKey(), lab.Key): "200/0",

		"":                           "401/20",
		"Digest x":                   "401/10",
		"Basic !":                    "401/21",
		"Basic bm9jb2xvbg==":         "401/21",
		basic(lab.Key, other.Secret): "401/22",
		basic("nobody", ""):          "401/22",
		"Bearer x":                   "401/30",

		forge(jwt.SigningMethodHS256, lab.signingKey(), other.Key):              "401/30",
		forge(jwt.SigningMethodHS256, Credential{}.signingKey(), ""):            "401/30",
		forge(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, lab.Key): "401/30",
	} {
		// The caller is checked before the body.
		body := map[bool]string{false: "not JSON"}[code == "200/0"]
		if got := newCaller(t, Config{}).as(authorization).call("get_endpoints", body).code(); got != code {
			t.Errorf("Authorization %q = %s, want %s", authorization, got, code)
		}
	}
}

func TestTokenHoldsOnEveryInstanceUntilItsCredentialChanges(t *testing.T) {
	bearer := "Bearer " + newCaller(t, Config{}).login("")
	for code, credentials := range map[string][]Credential{
		"200/0":  {lab, {lab.Key, lab.Secret, lab.Tenant, true}},
		"401/30": {other, {Key: lab.Key, Secret: "new", Tenant: lab.Tenant}, {Key: lab.Key, Secret: lab.Secret, Tenant: "moved"}},
	} {
		for _, credential := range credentials {
			newCaller(t, Config{Credentials: []Credential{credential}}).as(bearer).wantCode("auth.login", "", code)
		}
	}
}

func TestTokenLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.wantCode("auth.login?expiration_sec=soon", "", "400/12")
		for query, life := range map[string]time.Duration{"": defaultTokenLife, "?expiration_sec=60": time.Minute, "?expiration_sec=1e12": maxTokenLife} {
			token := c.login(query)
			said := jwt.MapClaims{}
			if _, _, err := jwt.NewParser().ParseUnverified(token, said); err != nil {
				t.Fatal(err)
			}
			if said["api_version"] != "2.34" || said["server_version"] != "2.3.0" || said["feature_set"] != "basic" || strings.Contains(fmt.Sprint(said), lab.Secret) {
				t.Errorf("claims = %v", said)
			}
			time.Sleep(life - time.Second)
			c.as("Bearer "+token).must("get_endpoints", "")
			time.Sleep(time.Second)
			for range 2 * failureBurst {
				c.as("Bearer "+token).wantCode("get_endpoints", "", "401/30")
			}
			c.must("get_endpoints", "") // an expired token is no guess, so the client is not locked out
		}
	})
}

func TestFailedLoginsAreLimitedByClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.from = netip.MustParseAddr("2001:db8::1")
		held := c.as("Bearer " + c.login(""))
		var guesses sync.WaitGroup
		var answered atomic.Int32
		for i := range 100 {
			guesses.Go(func() {
				if c.as(basic(lab.Key, fmt.Sprint(i))).call("auth.login", "").code() == "401/22" {
					answered.Add(1)
				}
			})
		}
		if guesses.Wait(); answered.Load() != failureBurst {
			t.Errorf("%d guesses were checked, want %d", answered.Load(), failureBurst)
		}

		if wait := c.wantCode("auth.login", "", "429/0").header.Get("Retry-After"); wait != "6" {
			t.Errorf("Retry-After = %q, want 6", wait)
		}
		c.as("Bearer "+newCaller(t, Config{}).login("")).wantCode("get_endpoints", "", "429/0")
		held.must("get_endpoints", "")
		for address, code := range map[string]string{"2001:db8::2": "429/0", "2001:db8:0:1::1": "200/0", "192.0.2.1": "200/0"} {
			elsewhere := c
			elsewhere.from = netip.MustParseAddr(address)
			elsewhere.wantCode("auth.login", "", code)
		}
		time.Sleep(failureEvery + time.Millisecond)
		c.must("auth.login", "")
	})
}
