package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/web"
)

const askIfMonitor = "is that the URL of a swarmvitals dashboard?"

var errNotAMonitor = errors.New("its reply is not a monitor's; " + askIfMonitor)

// remoteMonitor is a running monitor, whose API a command calls.
type remoteMonitor struct {
	base  *url.URL
	token string
}

// refusal is a reply with an error status.
type refusal struct {
	status       int
	line, detail string
}

func (r refusal) Error() string { return r.line + ": " + r.detail }

func newRemoteMonitor(address, token string) (*remoteMonitor, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("--via must be a monitor's URL that starts with http:// or https://")
	}
	return &remoteMonitor{base, strings.TrimSpace(token)}, nil
}

// localMonitor returns the URL of the monitor that runs on this machine with these settings.
func localMonitor(settings *config.Settings) string {
	host, port, _ := net.SplitHostPort(settings.Listen) // Load has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	address := "http://" + net.JoinHostPort(host, port)
	if settings.Name != "" {
		address += web.SwarmPath(url.PathEscape(settings.Name))
	}
	return address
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
	client := &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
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
