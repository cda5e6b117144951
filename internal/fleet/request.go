package fleet

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

const (
	maxReplyBytes  = 2 << 20
	maxHeaderBytes = 64 << 10
)

// client sends requests to one backend. Each has its own connections, and uses no proxy.
type client struct {
	http   *http.Client
	root   string
	user   *url.Userinfo
	apiKey string
	way    *way
}

// newClient takes a valid config.
func newClient(config BackendConfig, controls *blame.Watch) client {
	written, _ := url.Parse(strings.TrimSpace(config.URL))
	way := &way{controls: controls, host: strings.ToLower(written.Hostname())}
	return client{
		http: &http.Client{
			// A new connection each time, as a new client would make, never finds an old one closed.
			Transport:     &http.Transport{DialContext: way.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		root:   rootURL(config.URL),
		user:   written.User,
		apiKey: strings.TrimSpace(config.APIKey),
		way:    way,
	}
}

func (c client) hasCredentials() bool { return c.apiKey != "" || c.user != nil }

// exchange is the requests of one poll or one trial, which share a time limit.
type exchange struct {
	client
	start   time.Time
	timeout time.Duration
	wait    *blame.Wait
	// trouble is the monitor's own, if that excuses a request that failed.
	trouble blame.Trouble
}

func (c client) begin(timeout time.Duration) *exchange {
	return &exchange{client: c, start: time.Now(), timeout: timeout, wait: c.way.controls.Begin(c.way.host)}
}

// end reports whether the times of the replies were the backend's own.
func (x *exchange) end() (timed bool) {
	defer x.wait.End()
	return x.wait.Trouble(x.way.addr()) == ""
}

// reply is a backend's answer to one request. With a fault, it has no status.
type reply struct {
	path     string
	fault    string
	timedOut bool
	status   int
	body     []byte
	// firstEvent is how long the first event of a stream took, and zero if there was none.
	took, firstEvent time.Duration
	fromLlamaCpp     bool
}

func (x *exchange) get(ctx context.Context, path string) reply {
	return x.send(ctx, http.MethodGet, path, nil)
}

func (x *exchange) send(ctx context.Context, method, path string, body []byte) reply {
	limited, cancel := context.WithDeadline(ctx, x.start.Add(x.timeout))
	defer cancel()
	r, sent := reply{path: path}, time.Now()
	err := x.fetch(limited, method, body, &r)
	timedOut := err != nil && limited.Err() != nil
	x.trouble = cmp.Or(x.trouble, blame.TroubleOf(x.wait.Excuse(ctx, x.way.addr(), err)))
	switch {
	case timedOut:
		return reply{fault: fmt.Sprintf("timed out after %s", x.timeout), timedOut: true}
	case err != nil:
		return reply{fault: describeTransportError(err)}
	case len(r.body) > maxReplyBytes:
		return reply{path: path, fault: path + " sent more than 2 MiB"}
	}
	r.took = time.Since(sent)
	return r
}

func (c client) fetch(ctx context.Context, method string, body []byte, r *reply) error {
	request, err := http.NewRequestWithContext(ctx, method, c.root+r.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.URL.User = c.user
	request.Header.Set("User-Agent", "swarmvitals")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.apiKey)
	}
	sent := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.status, r.fromLlamaCpp = response.StatusCode, response.Header.Get("Server") == "llama.cpp"
	lines := bufio.NewReader(io.LimitReader(response.Body, maxReplyBytes+1))
	for {
		line, err := lines.ReadBytes('\n')
		r.body = append(r.body, line...)
		if r.firstEvent == 0 && bytes.HasPrefix(line, []byte("data:")) {
			r.firstEvent = time.Since(sent)
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// condition is a backend's state with its cause. The cause is empty while it is online.
type condition struct {
	state  State
	code   finding.Code
	reason string
}

// failure explains a reply other than 200. It quotes nothing, because a body can hold addresses and keys.
func (r reply) failure() condition {
	answered := r.answered()
	switch {
	case r.fault != "" && r.path == "":
		return condition{Offline, finding.BackendUnreachable, r.fault}
	case r.status == http.StatusServiceUnavailable && bytes.Contains(bytes.ToLower(r.body), []byte("loading model")):
		return condition{Loading, finding.BackendLoading, "loading its model"}
	case r.status == http.StatusUnauthorized:
		return condition{Offline, finding.BackendUnauthorized, "credentials refused (" + answered + "); check api_key"}
	case r.status == http.StatusForbidden:
		return condition{Offline, finding.BackendForbidden,
			"access refused (" + answered + "); check the Host header that reaches it, any proxy in between, and api_key"}
	case r.status == http.StatusBadRequest: // as from a LiteLLM that has no database to look a key up in
		return condition{Offline, finding.BackendReplyInvalid, answered + "; check url and api_key"}
	case r.status/100 == 3:
		return condition{Offline, finding.BackendReplyInvalid, answered + "; redirects are not followed, so configure the final url"}
	case r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests:
		return condition{Offline, finding.BackendUnhealthy, answered}
	}
	return condition{Offline, finding.BackendReplyInvalid, cmp.Or(r.fault, answered)}
}

func (r reply) answered() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", r.path, r.status, http.StatusText(r.status)))
}

// describeTransportError leaves out the addresses that the error's own text has.
func describeTransportError(err error) string {
	_, lookup := errors.AsType[*net.DNSError](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case lookup:
		return "its host name could not be resolved"
	case certificate:
		return "its TLS certificate is untrusted, expired or for another name"
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return "it does not speak TLS; try http in its url"
	case fromSystem:
		return errno.Error()
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed before the reply was complete"
	}
	return "no valid HTTP reply"
}
