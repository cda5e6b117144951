package fleet

import (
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
)

const (
	maxReplyBytes  = 2 << 20
	maxHeaderBytes = 64 << 10
)

// outcome is what one poll saw.
type outcome struct {
	state   State
	reason  string
	kind    Kind
	models  []Model
	latency time.Duration
}

// prober polls one backend.
type prober struct {
	client *http.Client
	root   string
	user   *url.Userinfo
	apiKey string
	// timeout is for a whole poll. Zero leaves it to the backend's kind.
	timeout time.Duration
}

// newProber takes a valid config. Each prober has its own connections, and uses no proxy.
func newProber(config BackendConfig, timeout time.Duration) *prober {
	written, _ := url.Parse(strings.TrimSpace(config.URL))
	return &prober{
		client: &http.Client{
			// A new connection each time, as a new client would make, never finds an old one closed.
			Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		root:    rootURL(config.URL),
		user:    written.User,
		apiKey:  strings.TrimSpace(config.APIKey),
		timeout: cmp.Or(config.Timeout, timeout),
	}
}

// poll asks for the model list before the health check, because the list tells how long that check may take.
func (p *prober) poll(ctx context.Context) outcome {
	start, timeout := time.Now(), cmp.Or(p.timeout, defaultTimeout)
	list := p.get(ctx, "/v1/models", start, timeout)
	if list.fault != "" {
		return outcome{state: Offline, reason: list.fault}
	}
	result := list.judge(parseModelList)
	if list.fromLlamaCpp {
		result.kind = LlamaCpp
	}
	if result.kind == SGLang {
		timeout = cmp.Or(p.timeout, sglangTimeout)
	}

	health := p.get(ctx, "/health", start, timeout)
	switch {
	case health.status == http.StatusNotFound:
		if tags := p.get(ctx, "/api/tags", start, timeout); tags.status != http.StatusNotFound {
			// Some servers answer 200 on every unknown path.
			if ollama := tags.judge(parseOllamaTags); ollama.state == Online || tags.status != http.StatusOK {
				return ollama
			}
		}
		return result
	case health.status != http.StatusOK:
		failed := health.failure()
		failed.kind = result.kind
		return failed
	case list.status == http.StatusNotFound:
		if tgi := p.get(ctx, "/info", start, timeout).judge(parseTGIInfo); tgi.state == Online {
			result = tgi
		}
	}
	if result.state == Online {
		result.latency = health.took
	}
	return result
}

// reply is a backend's answer to one request. With a fault, it has no status.
type reply struct {
	path         string
	fault        string
	status       int
	body         []byte
	took         time.Duration
	fromLlamaCpp bool
}

func (p *prober) get(ctx context.Context, path string, start time.Time, timeout time.Duration) reply {
	ctx, cancel := context.WithDeadline(ctx, start.Add(timeout))
	defer cancel()
	r, sent := reply{path: path}, time.Now()
	err := p.fetch(ctx, &r)
	switch {
	case err != nil && ctx.Err() != nil:
		return reply{fault: fmt.Sprintf("timed out after %s", timeout)}
	case err != nil:
		return reply{fault: describe(err)}
	case len(r.body) > maxReplyBytes:
		return reply{fault: path + " sent more than 2 MiB"}
	}
	r.took = time.Since(sent)
	return r
}

func (p *prober) fetch(ctx context.Context, r *reply) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.root+r.path, nil)
	if err != nil {
		return err
	}
	request.URL.User = p.user
	request.Header.Set("User-Agent", "swarmvitals")
	if p.apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+p.apiKey)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.status, r.fromLlamaCpp = response.StatusCode, response.Header.Get("Server") == "llama.cpp"
	r.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	return err
}

// judge reads a reply that should list models.
func (r reply) judge(parse func([]byte) (Kind, []Model, error)) outcome {
	if r.status != http.StatusOK {
		return r.failure()
	}
	kind, models, err := parse(r.body)
	if err != nil {
		return outcome{state: Offline, reason: r.path + " " + err.Error()}
	}
	return outcome{state: Online, kind: kind, models: models, latency: r.took}
}

// failure explains a reply other than 200. It quotes nothing, because a body can hold addresses and keys.
func (r reply) failure() outcome {
	reason := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", r.path, r.status, http.StatusText(r.status)))
	switch {
	case r.fault != "":
		reason = r.fault
	case r.status == http.StatusServiceUnavailable && bytes.Contains(bytes.ToLower(r.body), []byte("loading model")):
		return outcome{state: Loading, reason: "loading its model"}
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		reason = "credentials refused (" + reason + "); check api_key"
	case r.status/100 == 3:
		reason += "; redirects are not followed, so configure the final url"
	}
	return outcome{state: Offline, reason: reason}
}

// describe names a transport error without the addresses that its own text has.
func describe(err error) string {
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
