package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// Options are a site's settings. The zero value serves a swarm at the root, without checks on demand.
type Options struct {
	// Title names the swarm on pages and in the feed.
	Title string
	// Name is set for a swarm that is one of several. Its routes are then under /swarms/NAME, and its metrics have that label.
	Name string
	// Notice is plain text for the top of every page, and NoticeURL a link to go with it.
	Notice, NoticeURL string
	// BasePath is the path under which a reverse proxy shows the site. It defaults to the path of PublicURL.
	BasePath string
	// PublicURL is the site's address as visitors see it, for absolute links.
	PublicURL string
	// HideAddresses keeps peers' addresses and locations out of every reply to a visitor.
	HideAddresses bool
	// HideNames keeps out of those replies the public names that PublicNameMinBlocks keeps off the pages, or without it all.
	HideNames bool
	// GeoIP is the path of a MaxMind DB file with countries or cities.
	GeoIP string
	// TrustedProxies are the addresses and networks whose forwarding headers are believed.
	// Without any, loopback is trusted; "none" trusts nobody.
	TrustedProxies []string
	// Token makes its bearer the operator. Without one, everyone is a visitor.
	Token string
	// PublicNameMinBlocks is the shortest span whose public name the pages show.
	PublicNameMinBlocks int
	// JoinPeers are the initial peers that a join command may show.
	JoinPeers []string
	// InitialPeers stand in for them in the operator's view.
	InitialPeers []string
	// Roster can be nil. Read it through Site.Place, which withholds contacts.
	Roster *roster.Roster
	// JoinFlags are further arguments in the commands that start a server.
	JoinFlags []string
	// Version is the program's version.
	Version string
	// NoSwarm means that only a fleet is monitored.
	NoSwarm bool
	// Checker is nil where no check can be made, as in a replay.
	Checker Checker
	// Fleet is nil unless one is configured. Its reports go to PublishFleet.
	Fleet *fleet.Fleet
	// History is nil if none is kept.
	History *history.History
	// InFlight is shared by all the sites of one process. Without it, a site has its own.
	InFlight *ratelimit.InFlight
	// Alerts is nil in a replay.
	Alerts *alert.Engine
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Checker checks one peer on demand. Both methods return soon after ctx ends.
type Checker interface {
	// Diagnose runs every stage on a peer ID or a multiaddr.
	Diagnose(ctx context.Context, target string) doctor.Diagnosis
	// Reach only connects.
	Reach(ctx context.Context, peerID string) doctor.Diagnosis
}

func (o Options) policy() redact.Policy {
	return redact.Policy{HideAddresses: o.HideAddresses, HideNames: o.HideNames, NameMinBlocks: o.PublicNameMinBlocks}
}

// hidingNothing returns the options of the operator's view.
func (o Options) hidingNothing() Options {
	o.HideAddresses, o.HideNames, o.PublicNameMinBlocks = false, false, 0
	if len(o.JoinPeers) == 0 {
		o.JoinPeers = o.InitialPeers
	}
	return o
}

var plainPath = regexp.MustCompile(`^(/[A-Za-z0-9._~-]+)*$`)

// Check returns the error that New would, except that it reads no GeoIP file.
func (o Options) Check() error {
	if _, err := httpx.ParseProxies(o.TrustedProxies); err != nil {
		return setting.At(err, "trusted_proxies")
	}
	_, err := o.normalised()
	return err
}

func (o Options) normalised() (Options, error) {
	o.Title = cmp.Or(strings.TrimSpace(o.Title), "swarmvitals")
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Token = strings.TrimSpace(o.Token)
	o.BasePath = cleanPath(o.BasePath)
	pathFrom := "base_path"
	if o.BasePath == "" {
		pathFrom = "public_url"
	}
	if o.PublicURL = strings.TrimSpace(o.PublicURL); o.PublicURL != "" {
		public, err := url.Parse(o.PublicURL)
		if err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Host == "" ||
			public.User != nil || public.RawQuery != "" || public.Fragment != "" {
			return o, setting.At(errors.New("--public-url must have the form https://HOST or https://HOST/PATH"), "public_url")
		}
		publicPath := cleanPath(public.Path)
		o.BasePath = cmp.Or(o.BasePath, publicPath)
		if publicPath != "" && publicPath != o.BasePath {
			return o, setting.At(fmt.Errorf("--public-url has the path %q but --base-path is %q; give one, or the same in both", publicPath, o.BasePath), "base_path")
		}
		o.PublicURL = public.Scheme + "://" + public.Host + o.BasePath
	}
	if !plainPath.MatchString(o.BasePath) {
		return o, setting.At(errors.New("--base-path must be a path such as /swarm, of letters, digits and . _ ~ -; a whole URL belongs in --public-url"), pathFrom)
	}
	if o.Name != "" {
		if o.BasePath += SwarmPath(o.Name); o.PublicURL != "" {
			o.PublicURL += SwarmPath(url.PathEscape(o.Name))
		}
	}
	return o, o.checkNotice()
}

// cleanPath returns "" for the root, and otherwise a path with a leading slash and no final one.
func cleanPath(typed string) string {
	return strings.TrimSuffix(path.Clean("/"+strings.TrimSpace(typed)), "/")
}
