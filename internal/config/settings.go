// Package config reads the settings: from flags, then SWARMVITALS_* variables, then a YAML file.
// docs/configuration.md lists them.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/redact"
)

// Settings are those of one command. The ones that it does not take keep their defaults.
type Settings struct {
	DHT   dht.Config
	Crawl health.Config

	Network      string
	Swarm        string
	Listen       string
	UpdatePeriod time.Duration
	LogLevel     slog.Level

	Title, BasePath, PublicURL string
	HideAddresses, HideNames   bool
	GeoIP, Token               string
	TrustedProxies, JoinPeers  []string
	PublicNameMinBlocks        int

	DataDir, History, Store string
	Retention               time.Duration
	Follow, Elect           bool
	Replay                  string

	Alerts alert.Config
	Fleet  fleet.Config

	file string
	// all has every setting's flag, and taken the names of the settings and sections that the command takes.
	all   *pflag.FlagSet
	taken map[string]bool
	// pastedFrom is how many positional arguments came before --initial-peers, or -1.
	pastedFrom int
}

// Groups of settings, for Bind. "alerts" and "fleet" are sections of the file and have no flag.
var (
	Reaching = []string{"initial-peers", "network", "dial-private", "dial-loopback", "kad-protocol", "probe-timeout"}
	Crawling = []string{"model", "only-configured-models", "index-key"}
	Serving  = []string{
		"listen", "update-period", "title", "base-path", "public-url", "hide-addresses", "hide-names", "geoip",
		"public-name-min-blocks", "join-peers", "trusted-proxies", "token", "log-level",
	}
	Keeping = []string{"swarm", "forget-after", "data-dir", "history", "retention", "store", "follow", "elect", "alerts", "fleet"}
)

// Bind adds the named settings to a command's flags. Call Load once those are parsed.
func Bind(flags *pflag.FlagSet, names ...[]string) *Settings {
	s := &Settings{all: pflag.NewFlagSet("", pflag.ContinueOnError), taken: map[string]bool{}, pastedFrom: -1}
	s.define(func() {
		if s.pastedFrom < 0 {
			s.pastedFrom = flags.NArg()
		}
	})
	for _, name := range slices.Concat(names...) {
		if s.taken[name] = true; s.all.Lookup(name) != nil {
			flags.AddFlag(s.all.Lookup(name))
		}
	}
	return s
}

// NormalizeFlag lets flags be written with underscores, as Petals' are.
func NormalizeFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
}

func (s *Settings) define(onInitialPeers func()) {
	f := s.all
	f.Var(text(&s.file, ""), "config", "YAML `file` of settings")
	f.Var(&listValue{&s.DHT.InitialPeers, onInitialPeers}, "initial-peers", "the swarm's bootstrap `multiaddrs`, repeated or separated by commas or spaces")
	f.Var(choice(&s.Network, map[string]string{"petals": "petals", "": ""}), "network", "a `preset` of initial peers and models: petals")
	permissions := map[string]dht.Permission{"auto": dht.Auto, "on": dht.On, "off": dht.Off}
	f.Var(choice(&s.DHT.DialPrivate, permissions), "dial-private", "dial private addresses that the swarm names: `on|off|auto`, which is on if an initial peer has one")
	f.Var(choice(&s.DHT.DialLoopback, permissions), "dial-loopback", "the same for loopback addresses: `on|off|auto`")
	f.Var(text(&s.DHT.KadProtocol, ""), "kad-protocol", "protocol `ID` of the swarm's peer routing (default: ask the initial peers)")
	f.Var(seconds(&s.DHT.Timeout, dht.DefaultTimeout), "probe-timeout", "`time` that one peer has to connect and answer")

	f.Var((*modelsValue)(&s.Crawl.Models), "model", "an official model, listed even if unserved: `PREFIX:BLOCKS[:REPOSITORY]`; repeatable")
	toggle(f, &s.Crawl.OnlyConfigured, "only-configured-models", "ignore the swarm's model index")
	f.Var(&listValue{list: &s.Crawl.IndexKeys}, "index-key", "a further DHT `key` that lists models; repeatable")
	f.Var(duration(&s.Crawl.ForgetAfter, health.DefaultForgetAfter), "forget-after", "`time` for which a model that left the index stays listed")

	f.Var(text(&s.Listen, "127.0.0.1:5000"), "listen", "`host:port` to serve HTTP on")
	f.Var(seconds(&s.UpdatePeriod, time.Minute), "update-period", "`time` between crawls")
	f.Var(text(&s.Title, ""), "title", "the swarm's `name` on pages and in the feed")
	f.Var(text(&s.BasePath, ""), "base-path", "`path` under which a reverse proxy shows the site (default: that of --public-url)")
	f.Var(text(&s.PublicURL, ""), "public-url", "the site's `URL` as visitors see it, for links in feeds and alerts")
	toggle(f, &s.HideAddresses, "hide-addresses", "show no address or location of any peer or backend")
	toggle(f, &s.HideNames, "hide-names", "show no server's name anywhere, or with --public-name-min-blocks none below that size")
	f.Var(text(&s.GeoIP, ""), "geoip", "local MMDB `file` for peers' country and city")
	f.Var(count(&s.PublicNameMinBlocks), "public-name-min-blocks", "show a server's name on pages only from this many `blocks`")
	f.Var(&listValue{list: &s.JoinPeers}, "join-peers", "initial peers to show in the command that volunteers copy: `multiaddrs`")
	f.Var(&listValue{list: &s.TrustedProxies}, "trusted-proxies", "`addresses` or networks whose X-Forwarded-For is believed, or none (default: loopback)")
	f.Var(text(&s.Token, ""), "token", "`secret` that lets a caller have any address diagnosed; prefer SWARMVITALS_TOKEN")
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	f.Var(choice(&s.LogLevel, levels), "log-level", "the least grave `level` to log: debug, info, warn or error")

	f.Var(text(&s.Swarm, "default"), "swarm", "`name` of this swarm's data in the folder, database and store")
	f.Var(text(&s.DataDir, ""), "data-dir", "`folder` for history and the last snapshot (default: swarmvitals in the user's state folder)")
	f.Var(text(&s.History, ""), "history", "sqlite, off, or a postgres:// `URL` (default: sqlite, in --data-dir)")
	f.Var(duration(&s.Retention, 90*24*time.Hour), "retention", "`time` for which history is kept")
	f.Var(text(&s.Store, ""), "store", "where snapshots go: a folder, or a redis://, rediss://, redis+cluster://, s3:// or memcached:// `URL` (default: in --data-dir)")
	toggle(f, &s.Follow, "follow", "do not crawl; serve what another instance publishes to --store")
	toggle(f, &s.Elect, "elect", "crawl only while holding a lease; needs a shared --store and a PostgreSQL --history")
	f.Var(text(&s.Replay, ""), "replay", "show a `file` from status --dump, with no network")
}

// Redaction returns what is withheld from visitors and from a command's output.
func (s *Settings) Redaction() redact.Policy {
	return redact.Policy{HideAddresses: s.HideAddresses, HideNames: s.HideNames, NameMinBlocks: s.PublicNameMinBlocks}
}

// HasSwarm reports whether there are initial peers.
func (s *Settings) HasSwarm() bool { return len(s.DHT.InitialPeers) > 0 }

// ErrNoSwarm is for a command that needs initial peers and has none.
var ErrNoSwarm = errors.New("no swarm is named: give --initial-peers MULTIADDR or --network petals, or try 'swarmvitals demo'")

var swarmName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// complete applies the preset and the defaults that depend on other settings, and checks what no single flag can.
func (s *Settings) complete() error {
	if s.Network == "petals" {
		s.usePetals()
	}
	for what, addrs := range map[string][]string{"initial peer": s.DHT.InitialPeers, "join peer": s.JoinPeers} {
		for i, text := range addrs {
			id, addr, err := p2p.ParseAddress(text)
			if err != nil {
				return fmt.Errorf("%s %.200q: %w", what, text, err)
			}
			addrs[i] = addr.String() + "/p2p/" + id.String()
		}
	}
	if port, err := strconv.ParseUint(s.Listen, 10, 16); err == nil {
		s.Listen = fmt.Sprintf("127.0.0.1:%d", port)
	}
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		return fmt.Errorf("--listen %q is not a host and port, such as 127.0.0.1:5000 or :5000", s.Listen)
	}
	s.Crawl.ForgetAfter = max(s.Crawl.ForgetAfter, time.Nanosecond) // to the crawler, zero means the default
	s.Alerts.Sources = AlertSources(s.HasSwarm(), s.Fleet.Enabled())
	if s.Alerts.DashboardURL == "" {
		s.Alerts.DashboardURL = s.PublicURL
	}
	switch {
	case len(s.Swarm) > 64 || !swarmName.MatchString(s.Swarm):
		return fmt.Errorf("--swarm %q must be up to 64 letters, digits, dots, dashes and underscores, and start with a letter or digit", s.Swarm)
	case s.Crawl.OnlyConfigured && len(s.Crawl.Models) == 0:
		return errors.New("--only-configured-models needs at least one --model")
	case s.Retention == 0:
		return errors.New("--retention must be longer than 0; use --history off to keep nothing")
	}
	if err := s.Alerts.Validate(); err != nil {
		return err
	}
	return s.Fleet.Validate()
}

// usePetals fills in what the operator has not: the public swarm's bootstrap peers and its monitor's official models.
func (s *Settings) usePetals() {
	const (
		first  = "/tcp/31337/p2p/QmedTaZXmULqwspJXz44SsPZyTNKxhnnFvYRajfH7MGhCY"
		second = "/tcp/31338/p2p/QmQGTqmM7NKjV6ggU1ZCap8zWiyKR89RViDXiqehSiCpY5"
	)
	if !s.HasSwarm() {
		s.DHT.InitialPeers = []string{
			"/dns/bootstrap1.petals.dev" + first, "/dns/bootstrap2.petals.dev" + second,
			"/ip4/159.89.214.152" + first, "/ip4/159.203.156.48" + second,
		}
		if len(s.JoinPeers) == 0 {
			s.JoinPeers = slices.Clone(s.DHT.InitialPeers[:2])
		}
	}
	if len(s.Crawl.Models) == 0 {
		s.Crawl.Models = []health.ModelSpec{
			{Prefix: "Meta-Llama-3-1-405B-Instruct-hf", NumBlocks: 126, Repository: "meta-llama/Meta-Llama-3.1-405B-Instruct"},
			{Prefix: "mistralai/Mixtral-8x22B-Instruct-v0-1", NumBlocks: 56, Repository: "mistralai/Mixtral-8x22B-Instruct-v0.1"},
		}
	}
}

// Folder returns --data-dir, or its default.
func (s *Settings) Folder() (string, error) {
	if s.DataDir != "" {
		return s.DataDir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "swarmvitals"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("give --data-dir: %w", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "swarmvitals"), nil
	}
	return filepath.Join(home, ".local", "state", "swarmvitals"), nil
}
