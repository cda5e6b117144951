package main

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/local"
	"github.com/swarmvitals/swarmvitals/web"
)

// serviceFolder is the data folder of the packaged systemd unit.
const serviceFolder = "/var/lib/swarmvitals"

// localMonitors are those that run on this machine, with one data folder.
type localMonitors struct {
	folder  string
	running []local.Monitor
}

// findMonitors looks in the settings' data folder. If that is the default one and none runs there, it looks for the service.
func findMonitors(settings *config.Settings) localMonitors {
	folder, _ := settings.Folder() // a user without a home has none
	own := localMonitors{folder, local.Running(folder)}
	if len(own.running) > 0 || settings.DataDir != "" {
		return own
	}
	if service := local.Running(serviceFolder); len(service) > 0 {
		return localMonitors{serviceFolder, service}
	}
	return own
}

// meant returns the monitor that the settings are about: the one at their --listen, with their --swarm, or else the only one.
func (l localMonitors) meant(settings *config.Settings) (local.Monitor, bool) {
	candidates := l.running
	if _, port, _ := net.SplitHostPort(settings.Listen); port != "0" && (settings.Listen != config.DefaultListen || settings.IsFlag("listen")) {
		listen := &url.URL{Scheme: "http", Host: listenAddress(settings)}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(m local.Monitor) bool { return !m.ListensAt(listen) })
	}
	if i := slices.IndexFunc(candidates, func(m local.Monitor) bool { return m.Swarm == settings.Swarm || m.Name == settings.Swarm }); i >= 0 {
		return candidates[i], true
	}
	isAnother := func(m local.Monitor) bool { return m.Address != candidates[0].Address }
	if len(candidates) == 0 || settings.Swarm != config.DefaultSwarm || slices.ContainsFunc(candidates, isAnother) {
		return local.Monitor{}, false
	}
	only := candidates[0]
	if len(candidates) > 1 { // its list of swarms
		only.Name = ""
	}
	return only, true
}

// address returns the URL of the monitor that the settings are about, whether or not it was found.
func (l localMonitors) address(settings *config.Settings) string {
	m, found := l.meant(settings)
	address := "http://" + listenAddress(settings)
	if found {
		address = "http://" + m.Address.String()
	}
	if name := cmp.Or(m.Name, settings.Name); name != "" {
		address += web.SwarmPath(url.PathEscape(name))
	}
	return address
}

func listenAddress(settings *config.Settings) string {
	host, port, _ := net.SplitHostPort(settings.Listen) // Load has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}

// at returns the monitor that a URL leads to. It prefers a swarm that has the folder's token, since most share that.
func (l localMonitors) at(address *url.URL) (local.Monitor, bool) {
	var found local.Monitor
	for _, m := range l.running {
		if !m.ListensAt(address) && !m.PublishedAt(address) {
			continue
		}
		if m.Name != "" && strings.HasSuffix(strings.TrimRight(address.Path, "/"), web.SwarmPath(m.Name)) {
			return m, true
		}
		if !found.MadeToken {
			found = m
		}
	}
	return found, found.Address.IsValid()
}
