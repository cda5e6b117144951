package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
)

const (
	defaultPollPeriod = 15 * time.Second
	defaultTimeout    = 10 * time.Second
	// SGLang's health check generates a token, and gives that 20 s.
	sglangTimeout = 25 * time.Second
	minPollPeriod = 100 * time.Millisecond
	maxBackends   = 500
)

// Config holds the fleet's keys, which stand at the top level of the config file. Zero values mean the defaults.
type Config struct {
	Backends         []BackendConfig `yaml:"backends"`
	PrioritizeBySize bool            `yaml:"prioritize_by_size"`
	PollPeriod       time.Duration   `yaml:"backend_poll_period"`
	Timeout          time.Duration   `yaml:"backend_timeout"`
	Serving          clearml.Config  `yaml:"serving"`
}

// BackendConfig describes one server to poll.
type BackendConfig struct {
	URL  string `yaml:"url"`
	Name string `yaml:"name"`
	// Priority orders backends, the lowest first.
	Priority int    `yaml:"priority"`
	APIKey   string `yaml:"api_key"`
	// Aliases maps a name that callers use to the ID that this backend lists.
	Aliases map[string]string `yaml:"aliases"`
	Size    Size              `yaml:"size"`
	Timeout time.Duration     `yaml:"timeout"`
}

// Enabled reports whether there is a fleet to watch.
func (c Config) Enabled() bool { return len(c.Backends) > 0 || c.Serving.Enabled() }

// Period returns the time between two polls of a backend.
func (c Config) Period() time.Duration { return cmp.Or(c.PollPeriod, defaultPollPeriod) }

// Validate names the first entry at fault. Its errors quote no URL or key.
func (c Config) Validate() error {
	switch {
	case len(c.Backends) > maxBackends:
		return fmt.Errorf("backends has %d entries; the limit is %d", len(c.Backends), maxBackends)
	case c.PollPeriod != 0 && c.PollPeriod < minPollPeriod:
		return fmt.Errorf("backend_poll_period must be at least %s, as in 15s", minPollPeriod)
	case c.Timeout < 0:
		return errors.New("backend_timeout must be positive, as in 10s")
	}
	urls, names := map[string]int{}, map[string]int{}
	for i, backend := range c.Backends {
		entry, name := fmt.Sprintf("backends, entry %d", i+1), strings.TrimSpace(backend.Name)
		if name != "" {
			entry += fmt.Sprintf(" (%q)", name)
		}
		if err := backend.validate(); err != nil {
			return fmt.Errorf("%s: %w", entry, err)
		}
		root := rootURL(backend.URL)
		if first, taken := urls[root]; taken {
			return fmt.Errorf("%s: entry %d has the same url; remove one", entry, first)
		}
		if first, taken := names[name]; taken && name != "" {
			return fmt.Errorf("%s: entry %d has the same name; rename one", entry, first)
		}
		urls[root], names[name] = i+1, i+1
	}
	return c.Serving.Validate()
}

func (b BackendConfig) validate() error {
	u, err := url.Parse(strings.TrimSpace(b.URL))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("url must be a whole http or https address, as in http://gpu1.example.org:8000")
	case strings.ContainsAny(b.URL, "?#") || strings.Contains(u.Path, "@"):
		return errors.New("url must have no query or fragment; put a key in api_key, and percent-encode a password")
	case u.User != nil && b.APIKey != "":
		return errors.New("a password in url and api_key both need the Authorization header; keep one")
	case strings.ContainsFunc(strings.TrimSpace(b.APIKey), unicode.IsControl):
		return errors.New("api_key must be one line of text")
	case b.Timeout < 0:
		return errors.New("timeout must be positive, as in 10s")
	}
	for alias, id := range b.Aliases {
		if strings.TrimSpace(alias) == "" || strings.TrimSpace(id) == "" {
			return errors.New("each of aliases must have the form ALIAS: MODEL_ID")
		}
	}
	return nil
}

// urlParts captures the scheme, and the host and path. It takes any text, because containers can report any.
// Its first form of credentials is a password with unescaped marks, told from a port by not being all digits.
var urlParts = regexp.MustCompile(`(?s)^([^:/@]*://)?(?:[^/?#:@\[]*:\d*[^\d/?#][^@]*@)?(?:[^/?#]*@)?([^?#]*)`)

// shownURL returns a URL as written, less the parts that can hold a secret.
func shownURL(written string) string {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(written))
	return parts[1] + parts[2]
}

// rootURL returns the address under which a backend has /health and /v1, whichever way its URL was written.
func rootURL(written string) string {
	u, err := url.Parse(shownURL(written))
	if err != nil {
		return written
	}
	u.Host = strings.ToLower(u.Host)
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
	u.RawPath = strings.TrimSuffix(strings.TrimRight(u.RawPath, "/"), "/v1")
	return u.String()
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4]) + "-" + hex.EncodeToString(sum[len(sum)-4:])
}

// LongestSilence returns the longest time between two calls of OnChange while backends are polled.
// A backend that hangs is heard of only once in its timeout.
func (c Config) LongestSilence() time.Duration {
	longest := max(c.Period(), changePause)
	for _, b := range c.Backends {
		longest = max(longest, cmp.Or(b.Timeout, c.Timeout, sglangTimeout))
	}
	return longest
}
