package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/internal/vantage"
	"github.com/swarmvitals/swarmvitals/web"
)

// complete applies the preset and the defaults that depend on other settings, and checks what no single flag can.
func (s *Settings) complete() error {
	if s.Network == "petals" {
		s.usePetals()
	}
	s.Crawl.ForgetAfter = max(s.Crawl.ForgetAfter, time.Nanosecond) // to the crawler, zero means the default
	if s.noInference {
		s.Crawl.InferencePeriod = 0
	}
	if s.Crawl.OnlyConfigured && len(s.Crawl.Models) == 0 && !s.isTopOfList() {
		return setting.At(errors.New("--only-configured-models needs at least one --model"), "only_configured_models")
	}
	if s.NoticeURL != "" && s.Notice == "" && !s.isTopOfList() {
		return setting.At(errors.New("--notice-url needs the text of a --notice"), "notice_url")
	}
	if s.Alerts.DashboardURL = s.PublicURL; s.PublicURL != "" && s.Name != "" {
		s.Alerts.DashboardURL = strings.TrimRight(s.PublicURL, "/") + web.SwarmPath(url.PathEscape(s.Name))
	}
	return s.checkEach()
}

// isTopOfList reports whether the settings are only the defaults of listed swarms, which can each add what they lack.
func (s *Settings) isTopOfList() bool { return s.source.entry == nil && len(s.source.swarms) > 0 }

// checkEach checks each setting and section by itself, and brings addresses into their usual form.
func (s *Settings) checkEach() error {
	if port, err := strconv.ParseUint(s.Listen, 10, 16); err == nil {
		s.Listen = fmt.Sprintf("127.0.0.1:%d", port)
	}
	s.Alerts.Sources = s.alertSources()
	s.DHT.InitialPeers = p2p.SplitAddresses(strings.Join(s.DHT.InitialPeers, " "))
	s.JoinPeers = p2p.SplitAddresses(strings.Join(s.JoinPeers, " "))
	_, vantageErr := vantage.Parse(s.VantagePoints)
	var rosterErr error
	s.Roster, rosterErr = roster.New(s.rosterEntries)
	s.Alerts.Roster = s.Roster
	checks := []error{
		setting.At(rosterErr, "roster"),
		setting.At(vantageErr, "vantage_points"),
		setting.At(normalisePeers("initial peer", s.DHT.InitialPeers), "initial_peers"),
		setting.At(normalisePeers("join peer", s.JoinPeers), "join_peers"),
		setting.At(checkListen(s.Listen), "listen"),
		setting.At(checkName("--swarm", s.Swarm), "swarm"),
		setting.At(checkRetention(s.Retention), "retention"),
		setting.At(history.CheckLocation(s.History), "history"),
		setting.At(store.Check(s.Store), "store"),
		web.Options{BasePath: s.BasePath, PublicURL: s.PublicURL, TrustedProxies: s.TrustedProxies, Notice: s.Notice, NoticeURL: s.NoticeURL}.Check(),
		s.Fleet.Validate(),
		s.checkTrials(),
	}
	if !s.isTopOfList() {
		checks = append(checks, setting.At(s.Alerts.Validate(), "alerts"))
	}
	return cmp.Or(checks...)
}

func normalisePeers(what string, addrs []string) error {
	for i, text := range addrs {
		id, addr, err := p2p.ParseAddress(text)
		if err != nil {
			return setting.At(fmt.Errorf("%s %.200q: %w", what, text, err), i)
		}
		addrs[i] = addr.String() + "/p2p/" + id.String()
	}
	return nil
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || errors.Is(portErr, strconv.ErrRange) {
		return fmt.Errorf("--listen %q is not a host and port, such as 127.0.0.1:5000 or :5000", address)
	}
	return nil
}

var swarmName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func checkName(key, name string) error {
	if len(name) > 64 || !swarmName.MatchString(name) {
		return fmt.Errorf("%s %.100q must be up to 64 letters, digits, dots, dashes and underscores, and start with a letter or digit", key, name)
	}
	return nil
}

func checkRetention(retention time.Duration) error {
	if retention < time.Second {
		return errors.New("--retention must be at least 1s; use --history off to keep nothing")
	}
	return nil
}
