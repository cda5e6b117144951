package apiv2

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

type backendStatus struct {
	URL         string            `json:"url,omitempty" doc:"Left out under --hide-addresses, except for the bearer of the token."`
	Name        string            `json:"name"`
	Hash        string            `json:"hash" doc:"A short digest of its first URL. It stays while either the name or the URL does."`
	State       fleet.State       `json:"state" enum:"online,loading,stalled,asleep,offline,unknown" doc:"Stalled means that it passes its health check and makes no tokens, and unknown that the monitor has trouble of its own."`
	Reason      string            `json:"reason,omitempty" doc:"Why it is not online."`
	Code        finding.Code      `json:"code,omitempty" doc:"The finding that says why it is not online."`
	Priority    int               `json:"priority" doc:"Lower wins."`
	Kind        fleet.Kind        `json:"kind" doc:"vllm, llama.cpp, ollama, tgi, sglang, litellm or openai; empty until recognised."`
	Models      []string          `json:"models" doc:"What it serves or, unless it is online, last served."`
	ModelStates []backendModel    `json:"model_states,omitempty" doc:"The models of which more is known than that they are listed, with those that would not take a request."`
	Aliases     map[string]string `json:"aliases,omitempty" doc:"Configured names, each with the model that it stands for."`
	Parameters  int64             `json:"parameters,omitempty" doc:"The configured size, else that of its largest model."`
	Latency     *float64          `json:"latency_seconds" doc:"That of the last health check, or for SGLang of its model list; null unless it is online."`
	Load        *backendLoad      `json:"load" doc:"Null unless the last poll could read it."`
	Trial       *backendTrial     `json:"trial" doc:"Null unless trial_period is set."`
	Declines    []backendDecline  `json:"declines,omitempty" doc:"The ways in which it is far worse than usual."`
	CheckedAt   *time.Time        `json:"checked_at" doc:"Null until its first poll ends."`
	Since       *time.Time        `json:"since" doc:"When this process first saw the present state."`
}

type backendModel struct {
	ID     string           `json:"id"`
	State  fleet.ModelState `json:"state" enum:"loaded,idle,unloaded,loading,failed,gone"`
	Reason string           `json:"reason,omitempty" doc:"Why it would not take a request. Left out if it would."`
}

type backendDecline struct {
	Measure fleet.Measure `json:"measure" enum:"cpu_share,trial_seconds,poll_seconds,token_seconds,wait_seconds,requests_waiting,failed_share"`
	Model   string        `json:"model,omitempty" doc:"Left out if all its models are concerned."`
	Now     float64       `json:"now"`
	Usual   float64       `json:"usual"`
	Since   time.Time     `json:"since"`
}

// backendLoad has null for what the backend does not publish.
type backendLoad struct {
	Running      *float64 `json:"requests_running"`
	Waiting      *float64 `json:"requests_waiting"`
	TokensPerSec *float64 `json:"tokens_per_second" doc:"Generated between the last two polls."`
	CacheUse     *float64 `json:"cache_use" doc:"The share of the KV cache in use, from 0 to 1."`
}

type backendTrial struct {
	Period     float64    `json:"period_seconds"`
	Outcome    string     `json:"outcome" enum:"passed,failed,not_checked"`
	Model      string     `json:"model,omitempty"`
	FirstToken *float64   `json:"first_token_seconds" doc:"Null unless it passed."`
	Reason     string     `json:"reason,omitempty" doc:"Why it did not pass."`
	SentAt     *time.Time `json:"sent_at"`
}

func newBackendStatus(b *fleet.Backend) backendStatus {
	status := backendStatus{
		URL:        b.URL,
		Name:       b.Name,
		Hash:       b.Hash,
		Priority:   b.Priority,
		Kind:       b.Kind,
		Models:     httpx.Each(b.Models, func(m *fleet.Model) string { return m.ID }),
		Aliases:    map[string]string{},
		Parameters: int64(b.Size),
		Latency:    httpx.SecondsOrNull(b.Latency),
		CheckedAt:  httpx.TimeOrNull(b.CheckedAt),
		Since:      httpx.TimeOrNull(b.Since),
	}
	status.State, status.Code, status.Reason = b.Shown()
	if !b.Current() {
		status.Latency = nil
	}
	for _, m := range b.Models {
		for _, alias := range m.Aliases {
			status.Aliases[alias] = m.ID
		}
	}
	for _, m := range slices.Concat(b.Models, b.Unavailable) {
		if m.State != "" {
			status.ModelStates = append(status.ModelStates, backendModel{m.ID, m.State, m.Reason})
		}
	}
	for _, d := range b.Declines {
		status.Declines = append(status.Declines, backendDecline(d))
	}
	if b.Load.Known() {
		status.Load = new(backendLoad(b.Load))
	}
	if t := b.Trial; t.Period > 0 {
		status.Trial = &backendTrial{t.Period.Seconds(), t.Outcome.String(), t.Model, httpx.SecondsOrNull(t.FirstToken), t.Reason, httpx.TimeOrNull(t.At)}
	}
	return status
}
