package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/local"
)

const askIfMonitor = "is that the URL of a swarmvitals dashboard?"

var errNotAMonitor = errors.New("its reply is not a monitor's; " + askIfMonitor)

// remoteMonitor is a running monitor, whose API a command calls.
type remoteMonitor struct {
	base  *url.URL
	token string
	// transport is nil for the usual one.
	transport http.RoundTripper
}

// refusal is a reply with an error status.
type refusal struct {
	status       int
	line, detail string
}

func (r refusal) Error() string { return r.line + ": " + r.detail }

func parseVia(address string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("--via must be a monitor's URL that starts with http:// or https://")
	}
	return base, nil
}

// newRemoteMonitor returns the monitor at a URL, or without one that of this machine. The settings are bound with config.Asking.
// Only this machine's monitor gets a token unasked, since the one in a variable or a file may be another monitor's.
func newRemoteMonitor(address string, settings *config.Settings) (*remoteMonitor, error) {
	here := findMonitors(settings)
	base, err := parseVia(cmp.Or(address, here.address(settings)))
	if err != nil {
		return nil, err
	}
	m := &remoteMonitor{base: base}
	own, isOwn := here.at(base)
	switch {
	case settings.IsFlag("token"), isOwn && !own.MadeToken:
		m.token = settings.Token
	case isOwn:
		m.token, _ = local.ReadToken(here.folder) // who cannot read it is a visitor
	}
	if isOwn && own.ListensAt(base) {
		base.Host, m.transport = own.Address.String(), &http.Transport{} // which takes no proxy
	}
	return m, nil
}

// needToken falls back on the configured token, for a request that a visitor cannot make.
func (m *remoteMonitor) needToken(settings *config.Settings) {
	m.token = cmp.Or(m.token, settings.Token)
}

// call sends request as JSON, unless it is nil, and decodes the answer into reply.
func (m *remoteMonitor) call(ctx context.Context, method, route string, request, reply any) error {
	const maxReply = 64 << 20
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	path, query, _ := strings.Cut(route, "?")
	target := m.base.JoinPath(path)
	target.RawQuery = cmp.Or(query, target.RawQuery)
	outgoing, err := http.NewRequestWithContext(ctx, method, target.String(), &body)
	if err != nil {
		return err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	if m.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+m.token)
	}
	// A followed redirect would turn a POST into a GET, and end in a puzzling error.
	client := &http.Client{
		Transport: m.transport, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(outgoing)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode != http.StatusOK {
		var problem struct{ Detail string }
		_ = decoder.Decode(&problem) // a proxy's error page has no detail
		if location := response.Header.Get("Location"); location != "" {
			problem.Detail = "it redirects to " + location
		}
		return refusal{response.StatusCode, response.Status, cmp.Or(problem.Detail, askIfMonitor)}
	}
	if decoder.Decode(reply) != nil {
		return errNotAMonitor
	}
	return nil
}
