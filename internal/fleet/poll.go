package fleet

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// outcome is what one poll saw.
type outcome struct {
	condition
	modelList
	latency time.Duration
	load    loadReading
	// trouble is the monitor's own. If it is set, the poll saw nothing.
	trouble blame.Trouble
	// timed means that latency is the backend's own doing.
	timed bool
}

// poller polls one backend, from one goroutine.
type poller struct {
	client
	// kind is the configured one, if any, and lastKind the one that the last poll recognised.
	kind, lastKind Kind
	// timeout is for a whole poll. Zero leaves it to the backend's kind.
	timeout  time.Duration
	readLoad bool
	// wasOnline is whether the last poll passed.
	wasOnline bool
	rest      rest
}

// newPoller takes a valid config.
func newPoller(config BackendConfig, timeout time.Duration, controls *blame.Watch) *poller {
	return &poller{
		client: newClient(config, controls), kind: config.Kind, timeout: cmp.Or(config.Timeout, timeout),
		readLoad: config.ReadLoad == nil || *config.ReadLoad,
	}
}

func (p *poller) poll(ctx context.Context) outcome {
	var seen outcome
	err := blame.Repeat(ctx, func() error {
		x := p.begin(cmp.Or(p.timeout, defaultTimeout))
		seen = p.ask(ctx, x)
		seen.timed = x.end()
		if seen.state != Online && x.trouble != "" {
			return &blame.Excused{Trouble: x.trouble}
		}
		return nil
	})
	if err != nil {
		return outcome{trouble: blame.TroubleOf(err)}
	}
	if seen.state != Online && seen.kind == OpenAI { // the poll ended before it could tell more
		seen.kind = cmp.Or(p.lastKind, OpenAI)
	}
	p.lastKind, p.wasOnline = cmp.Or(seen.kind, p.lastKind), seen.state == Online
	if !p.wasOnline { // it may come back with other flags
		p.rest = rest{}
	}
	return seen
}

// ask starts with the model list, which is free on every kind of server and tells which kind this is.
func (p *poller) ask(ctx context.Context, x *exchange) outcome {
	if cmp.Or(p.kind, p.lastKind) == Ollama {
		// A reply that is not Ollama's means that another program has taken its place.
		if seen, _ := askOllama(ctx, x); p.kind == Ollama || seen.code != finding.BackendReplyInvalid {
			return seen
		}
	}
	list := x.get(ctx, "/v1/models")
	seen := list.judge(parseModelList)
	if list.fromLlamaCpp {
		seen.kind = LlamaCpp
	}
	if list.status == http.StatusNotFound { // old releases of two kinds have no such list
		if ollama, is := askOllama(ctx, x); is {
			return ollama
		}
		if tgi := x.get(ctx, "/info").judge(parseTGIInfo); tgi.state == Online {
			seen = tgi
		}
	}
	listLatency := seen.latency
	if seen.state == Online {
		seen = p.checkHealth(ctx, x, seen)
	}
	switch {
	case seen.state != Online:
	case seen.kind == LlamaCpp:
		p.askLlamaCpp(ctx, x, &seen)
	case p.readLoad && kinds[seen.kind].metrics.running != "":
		seen.load = readLoad(x.get(ctx, "/metrics"), seen.kind)
	case p.readLoad && p.kind == "" && seen.kind == OpenAI:
		p.recogniseByMetrics(x.get(ctx, "/metrics"), &seen)
	}
	if seen.state == Online && seen.kind == SGLang { // its health check waits a second before it first looks
		seen.latency = listLatency
	}
	return seen
}

// recogniseByMetrics is for an engine that its model list does not name, as when a wrapper writes that list.
func (p *poller) recogniseByMetrics(metrics reply, seen *outcome) {
	seen.kind = kindOfMetrics(metrics.body)
	seen.load = readLoad(metrics, seen.kind)
	if seen.load.failed && kinds[p.lastKind].metrics.running != "" {
		seen.kind = p.lastKind
	}
}

// checkHealth adds the kind's own health check to a good model list.
//
// LiteLLM's /health sends a billed request to each of its models. So that route is asked only after this very poll
// has ruled LiteLLM out, whatever the settings and earlier polls say.
func (p *poller) checkHealth(ctx context.Context, x *exchange, seen outcome) outcome {
	notLiteLLM := !seen.ownedByOpenAI && (seen.kind == VLLM || seen.kind == SGLang || seen.kind == LlamaCpp)
	seen.kind = cmp.Or(p.kind, seen.kind)
	if p.kind == OpenAI {
		return seen
	}
	if p.kind == LiteLLM || p.lastKind == LiteLLM && !notLiteLLM {
		if ready := x.get(ctx, "/health/readiness"); p.kind == LiteLLM || ready.status != http.StatusNotFound {
			seen.kind = LiteLLM
			return seen.withHealth(ready)
		}
	}
	if !notLiteLLM {
		live := x.get(ctx, "/health/liveliness")
		switch {
		case live.status == http.StatusOK && bytes.Contains(live.body, []byte("I'm alive")):
			seen.kind = LiteLLM
			return seen.withHealth(x.get(ctx, "/health/readiness"))
		case live.fault != "" || live.status == http.StatusServiceUnavailable:
			return seen.withHealth(live)
		}
		// A proxy can hide LiteLLM's other routes, so its model list has a say too.
		notLiteLLM = live.status == http.StatusNotFound && !seen.ownedByOpenAI && len(seen.models) > 0
	}
	if notLiteLLM {
		if seen.kind == SGLang || seen.kind == OpenAI && p.lastKind == SGLang {
			return p.checkSGLang(ctx, x, seen)
		}
		if health := x.get(ctx, "/health"); health.status != http.StatusNotFound {
			return seen.withHealth(health)
		}
	}
	if p.kind == "" && (seen.kind == OpenAI || seen.kind == TGI) {
		if ollama, is := askOllama(ctx, x); is {
			return ollama
		}
	}
	return seen
}

// checkSGLang spares it /health, which generates a token.
func (p *poller) checkSGLang(ctx context.Context, x *exchange, seen outcome) outcome {
	x.timeout = cmp.Or(p.timeout, sglangTimeout)
	ready := x.get(ctx, "/ready")
	if ready.status/100 == 4 {
		ready = reply{status: http.StatusNotFound}
		if !p.wasOnline { // older releases show the end of their warm-up nowhere else
			ready = x.get(ctx, "/health")
		}
	}
	if seen = seen.withHealth(ready); seen.state != Online {
		return seen
	}
	// Its scheduler has to answer this one, so a hung scheduler shows.
	info := x.get(ctx, "/server_info")
	if info.status == http.StatusNotFound {
		info = x.get(ctx, "/get_server_info")
	}
	if info.timedOut {
		return seen.withHealth(info)
	}
	return seen
}

// withHealth adds the reply to a health check. Without such a route, the model list decides alone.
func (o outcome) withHealth(health reply) outcome {
	switch {
	case health.status == http.StatusNotFound:
	case health.status != http.StatusOK:
		return outcome{condition: health.failure(), modelList: modelList{kind: o.kind}}
	default:
		o.latency = health.took
	}
	return o
}

// askOllama also reports whether the replies were Ollama's.
func askOllama(ctx context.Context, x *exchange) (seen outcome, isOllama bool) {
	if seen = x.get(ctx, "/api/tags").judge(parseOllamaTags); seen.state != Online {
		return seen, false
	}
	seen.onCPU = nil // only /api/ps tells where a model is
	if inMemory := x.get(ctx, "/api/ps").judge(parseOllamaTags); inMemory.state == Online {
		seen.onCPU = inMemory.onCPU
		loaded := map[string]bool{}
		for _, m := range inMemory.models {
			loaded[m.ID] = true
		}
		for i, m := range seen.models {
			seen.models[i].State = ModelIdle
			if loaded[m.ID] {
				seen.models[i].State = ModelLoaded
			}
		}
	}
	return seen, true
}

// judge reads a reply that should list models.
func (r reply) judge(parse func([]byte) (modelList, error)) outcome {
	if r.status != http.StatusOK {
		return outcome{condition: r.failure()}
	}
	list, err := parse(r.body)
	if err != nil {
		return outcome{condition: condition{Offline, finding.BackendReplyInvalid, r.path + " " + err.Error()}}
	}
	return outcome{condition: condition{state: Online}, modelList: list, latency: r.took}
}
