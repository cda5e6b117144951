// Package config reads the settings: from flags, then SWARMVITALS_* variables, then a YAML file.
// docs/reference/settings.md lists them.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/crawl"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/trial"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/roster"
)

// Settings are those of one command. The ones that it does not take keep their defaults.
type Settings struct {
	Fixed
	// Swarms are the file's list of swarms, each with all its settings. Name is empty except in those.
	Swarms []*Settings
	Name   string
	// Overridden are the keys of the file that have no effect, since a flag or a variable gives that setting.
	Overridden []string

	DHT   dht.Config
	Crawl health.Config
	// VantagePoints are of the form URL or LABEL=URL.
	VantagePoints []string

	Network      string
	UpdatePeriod time.Duration
	LogLevel     slog.Level

	Title, BasePath, PublicURL string
	Notice, NoticeURL          string
	HideAddresses, HideNames   bool
	GeoIP, Token               string
	TrustedProxies, JoinPeers  []string
	JoinFlags                  []string
	PublicNameMinBlocks        int

	Retention time.Duration

	Alerts alert.Config
	Fleet  fleet.Config
	// Roster is nil unless the file has one.
	Roster        *roster.Roster
	rosterEntries []roster.Entry

	noInference bool

	file string
	// all has every setting's flag.
	all    *pflag.FlagSet
	input  input
	source source
	// pastedFrom is how many positional arguments came before --initial-peers, or -1.
	pastedFrom int
}

// Groups of settings, for Bind. "alerts", "fleet", "roster" and "swarms" are sections of the file and have no flag.
var (
	Reaching = []string{"initial-peers", "network", "dial-private", "dial-loopback", "kad-protocol", "probe-timeout"}
	Crawling = []string{"model", "only-configured-models", "index-key", "vantage-points", "roster", "inference", "weights", "trusted-servers"}
	Serving  = []string{
		"listen", "update-period", "inference-period", "title", "notice", "notice-url", "base-path", "public-url", "hide-addresses", "hide-names", "geoip",
		"public-name-min-blocks", "join-peers", "join-flags", "trusted-proxies", "token", "log-level",
	}
	// Asking lets a command find the token of a running monitor.
	Asking  = []string{"token", "data-dir"}
	Keeping = []string{"swarm", "forget-after", "data-dir", "history", "retention", "store", "follow", "elect", "alerts", "fleet", "swarms"}
)

// The defaults by which a command knows that its user has not said which monitor is meant.
const (
	DefaultListen = "127.0.0.1:5000"
	DefaultSwarm  = "default"
)

// A shorter period would have the monitor crawl without a pause, and a shorter time-out would blame peers that are well.
const shortestPeriod, shortestTimeout = 10 * time.Millisecond, 50 * time.Millisecond

func (s *Settings) define() {
	f := s.all
	f.Var(text(&s.file, ""), "config", "YAML `file` of settings")
	f.Var(&listValue{list: &s.DHT.InitialPeers}, "initial-peers", "the swarm's bootstrap `multiaddrs`, repeated or separated by commas or spaces")
	f.Var(choice(&s.Network, map[string]string{"petals": "petals", "": ""}), "network", "a `preset` of initial peers and models: petals")
	permissions := map[string]dht.Permission{"auto": dht.Auto, "on": dht.On, "off": dht.Off}
	f.Var(choice(&s.DHT.DialPrivate, permissions), "dial-private", "dial private addresses that the swarm names: `on|off|auto`, which is on if an initial peer has one")
	f.Var(choice(&s.DHT.DialLoopback, permissions), "dial-loopback", "the same for loopback addresses: `on|off|auto`")
	f.Var(text(&s.DHT.KadProtocol, ""), "kad-protocol", "protocol `ID` of the swarm's peer routing (default: ask the initial peers)")
	f.Var(seconds(&s.DHT.Timeout, dht.DefaultTimeout, shortestTimeout), "probe-timeout", "`time` that one peer has to connect and answer")

	f.Var((*modelsValue)(&s.Crawl.Models), "model", "an official model, listed even if unserved: `PREFIX:BLOCKS[:REPOSITORY]`; repeatable")
	toggle(f, &s.Crawl.OnlyConfigured, "only-configured-models", "ignore the swarm's model index")
	f.Var(&listValue{list: &s.Crawl.IndexKeys}, "index-key", "a further DHT `key` that lists models; repeatable")
	f.Var(&listValue{list: &s.VantagePoints}, "vantage-points", "monitors of this swarm on other networks, whose view counts too: `[LABEL=]URL`; repeatable")
	f.Var(choice(&s.noInference, map[string]bool{"on": false, "off": true}), "inference", "try a few steps of inference on each online server: `on|off`")
	f.Var(seconds(&s.Crawl.InferencePeriod, trial.DefaultPeriod, shortestPeriod), "inference-period", "`time` between trials of a sound server or route; new, moved and failing servers are tried after each crawl")
	f.Var((*weightsValue)(&s.Crawl.Weights), "weights", "a Hugging Face folder to check a model's output against: `PREFIX=FOLDER`; repeatable")
	f.Var(&listValue{list: &s.Crawl.TrustedServers}, "trusted-servers", "peer `IDs` of servers whose output outweighs any vote")
	f.Var(duration(&s.Crawl.ForgetAfter, crawl.DefaultForgetAfter), "forget-after", "`time` for which a model that left the index stays listed")

	f.Var(text(&s.Listen, DefaultListen), "listen", "`host:port` to serve HTTP on")
	f.Var(seconds(&s.UpdatePeriod, time.Minute, shortestPeriod), "update-period", "`time` between crawls")
	f.Var(text(&s.Title, ""), "title", "the swarm's `name` on pages and in the feed")
	f.Var(text(&s.Notice, ""), "notice", "plain `text` to show at the top of every page")
	f.Var(text(&s.NoticeURL, ""), "notice-url", "a `URL` for the notice to link to")
	f.Var(text(&s.BasePath, ""), "base-path", "`path` under which a reverse proxy shows the site (default: that of --public-url)")
	f.Var(text(&s.PublicURL, ""), "public-url", "the site's `URL` as visitors see it, for links and behind a proxy; it lets other sites read what visitors see")
	s.HideAddresses = true
	toggle(f, &s.HideAddresses, "hide-addresses", "show visitors no address, port or location of a peer or backend, and no raw error")
	toggle(f, &s.HideNames, "hide-names", "show visitors no server's name, or with --public-name-min-blocks none below that size")
	f.Var(text(&s.GeoIP, ""), "geoip", "local MMDB `file` for peers' country and city")
	f.Var(count(&s.PublicNameMinBlocks), "public-name-min-blocks", "show a server's name on pages only from this many `blocks`")
	f.Var(&listValue{list: &s.JoinPeers}, "join-peers", "initial peers to show in the command that volunteers copy: `multiaddrs`")
	f.Var(publicFlags(&s.JoinFlags), "join-flags", "further `flags` for the commands that volunteers copy, which every visitor sees")
	f.Var(&listValue{list: &s.TrustedProxies}, "trusted-proxies", "`addresses` or networks whose X-Forwarded-For is believed, or none (default: loopback)")
	f.Var(text(&s.Token, ""), "token", "the operator's `secret`; prefer SWARMVITALS_TOKEN (default: the one that the monitor keeps in its data folder)")
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	f.Var(choice(&s.LogLevel, levels), "log-level", "the least grave `level` to log: debug, info, warn or error")

	f.Var(text(&s.Swarm, DefaultSwarm), "swarm", "`name` of this swarm's data in the folder, database and store")
	f.Var(text(&s.DataDir, ""), "data-dir", "the monitor's `folder` for history, the last snapshot and its token (default: swarmvitals in the user's state folder)")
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
		s.Crawl.Models = []seen.ModelSpec{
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
