package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/setting"
)

const (
	defaultPollPeriod = 15 * time.Second
	defaultTimeout    = 10 * time.Second
	// SGLang's scheduler answers only between two steps, and its own health check gives it 20 s.
	sglangTimeout = 25 * time.Second
	// A trial can have to wait for its model to load.
	defaultTrialTimeout = time.Minute
	minTimeout          = 10 * time.Millisecond
	minPollPeriod       = 100 * time.Millisecond
	maxBackends         = 500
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
	// Kind is recognised from the backend's replies unless it is set.
	Kind Kind `yaml:"kind"`
	// ReadLoad is true unless it is set.
	ReadLoad *bool `yaml:"read_load"`
	// TrialPeriod turns on a request for a few tokens, to TrialModel or else to a model that is loaded.
	TrialPeriod  time.Duration `yaml:"trial_period"`
	TrialModel   string        `yaml:"trial_model"`
	TrialTimeout time.Duration `yaml:"trial_timeout"`
}

// Enabled reports whether there is a fleet to watch.
func (c Config) Enabled() bool { return len(c.Backends) > 0 || c.Serving.Enabled() }

// Period returns the time between two polls of a backend.
func (c Config) Period() time.Duration { return cmp.Or(c.PollPeriod, defaultPollPeriod) }

// Validate names the first entry at fault. Its errors quote no URL or key.
func (c Config) Validate() error {
	switch {
	case len(c.Backends) > maxBackends:
		return setting.At(fmt.Errorf("backends has %d entries; the limit is %d", len(c.Backends), maxBackends), "backends")
	case c.PollPeriod != 0 && c.PollPeriod < minPollPeriod:
		return setting.At(fmt.Errorf("backend_poll_period must be at least %s, as in 15s", minPollPeriod), "backend_poll_period")
	case tooShort(c.Timeout):
		return setting.At(fmt.Errorf("backend_timeout must be at least %s, as in 10s", minTimeout), "backend_timeout")
	}
	urls, names := map[string]int{}, map[string]int{}
	for i, backend := range c.Backends {
		entry, name := fmt.Sprintf("backends, entry %d", i+1), strings.TrimSpace(backend.Name)
		if name != "" {
			entry += fmt.Sprintf(" (%q)", name)
		}
		if err := backend.validate(); err != nil {
			return setting.At(fmt.Errorf("%s: %w", entry, err), "backends", i)
		}
		root := rootURL(backend.URL)
		if first, taken := urls[root]; taken {
			return setting.At(fmt.Errorf("%s: entry %d has the same url; remove one", entry, first), "backends", i, "url")
		}
		if first, taken := names[name]; taken && name != "" {
			return setting.At(fmt.Errorf("%s: entry %d has the same name; rename one", entry, first), "backends", i, "name")
		}
		urls[root], names[name] = i+1, i+1
	}
	return setting.At(c.Serving.Validate(), "serving")
}

// tooShort reports whether a time-out would have every backend look offline. Zero means the default.
func tooShort(timeout time.Duration) bool { return timeout != 0 && timeout < minTimeout }

func (b BackendConfig) validate() error {
	refuse := func(key, problem string) error { return setting.At(errors.New(problem), key) }
	u, err := url.Parse(strings.TrimSpace(b.URL))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return refuse("url", "url must be a whole http or https address, as in http://gpu1.example.org:8000")
	case strings.ContainsAny(b.URL, "?#") || strings.Contains(u.Path, "@"):
		return refuse("url", "url must have no query or fragment; put a key in api_key, and percent-encode a password")
	case u.User != nil && b.APIKey != "":
		return refuse("api_key", "a password in url and api_key both need the Authorization header; keep one")
	case strings.ContainsFunc(strings.TrimSpace(b.APIKey), unicode.IsControl):
		return refuse("api_key", "api_key must be one line of text")
	case tooShort(b.Timeout):
		return refuse("timeout", "timeout must be at least "+minTimeout.String()+", as in 10s")
	case b.TrialPeriod != 0 && b.TrialPeriod < minPollPeriod:
		return refuse("trial_period", "trial_period must be at least "+minPollPeriod.String()+", as in 5m")
	case tooShort(b.TrialTimeout):
		return refuse("trial_timeout", "trial_timeout must be at least "+minTimeout.String()+", as in 60s")
	case b.TrialPeriod == 0 && (b.TrialModel != "" || b.TrialTimeout != 0):
		return refuse("trial_period", "trial_model and trial_timeout need trial_period, as in 5m, which turns the trial request on")
	}
	for alias, id := range b.Aliases {
		if strings.TrimSpace(alias) == "" || strings.TrimSpace(id) == "" {
			return refuse("aliases", "each of aliases must have the form ALIAS: MODEL_ID")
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
