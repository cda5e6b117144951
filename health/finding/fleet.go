package finding

// Faults of whole-model servers: backends that are polled, and endpoints whose containers report.
const (
	BackendUnreachable  Code = "backend_unreachable"
	BackendUnhealthy    Code = "backend_unhealthy"
	BackendUnauthorized Code = "backend_unauthorized"
	BackendForbidden    Code = "backend_forbidden"
	BackendReplyInvalid Code = "backend_reply_invalid"
	BackendLoading      Code = "backend_loading"
	BackendStalled      Code = "backend_stalled"
	BackendAsleep       Code = "backend_asleep"
	BackendWorse        Code = "backend_worse"
	BackendsUnchecked   Code = "backends_unchecked"
	BackendTrialFailed  Code = "backend_trial_failed"
	BackendUntried      Code = "backend_untried"
	BackendNoModel      Code = "backend_no_model"
	BackendModelFailed  Code = "backend_model_failed"
	AliasUnmatched      Code = "alias_unmatched"
	ModelNoBackend      Code = "model_no_backend"
	EndpointDown        Code = "endpoint_down"
	ReplicaDown         Code = "replica_down"
)

// Their cases.
const (
	BackendLoadsModel   Case = "backend_loading/model"
	BackendListsNothing Case = "backend_no_model/empty"
	BackendGarbled      Case = "backend_trial_failed/garbled"
	BackendLostGPU      Case = "backend_worse/on_cpu"
	BackendOverloaded   Case = "backend_worse/overloaded"
	SpareModelFailed    Case = "backend_model_failed/served_elsewhere"
)

var fleetEntries = entries{
	Case(BackendUnreachable): {
		severity: Error,
		means:    "A poll got no HTTP answer.",
		summary:  "Backend $name is $text.",
		advice:   "Start the server if it has stopped or frozen. If it is running, check its url, the address that it listens on and the firewall.",
	},
	Case(BackendUnhealthy): {
		severity: Error,
		means:    "A backend's model list or health check answers with an error.",
		summary:  "Backend $name is $text.",
		advice:   "Wait, if it has just started. Otherwise look in its log, or in that of the proxy before it, and restart it.",
	},
	Case(BackendUnauthorized): {
		severity: Error,
		means:    "A backend answers 401, so its api_key is missing or wrong.",
		summary:  "Backend $name is $text.",
		advice:   "Set this backend's api_key to a key that the server accepts.",
	},
	Case(BackendForbidden): {
		severity: Error,
		means:    "A backend answers 403, as Ollama does to the Host header of a tunnel.",
		summary:  "Backend $name is $text.",
		advice: "Ollama on loopback refuses an unfamiliar Host header: have the tunnel or proxy send localhost as the Host, or set OLLAMA_HOST. " +
			"Otherwise check the proxy's access rules and api_key.",
	},
	Case(BackendReplyInvalid): {
		severity: Error,
		means:    "What answers is no model server.",
		summary:  "Backend $name is $text.",
		advice:   "Check that url is the root of a model server, and that kind, if it is set, is right.",
	},
	Case(BackendLoading): {
		severity: Info,
		means:    "llama.cpp is loading its model.",
		summary:  "Backend $name is loading its model.",
		advice:   "Wait for its model to load.",
	},
	BackendLoadsModel: {
		summary: "Backend $name is loading model $labels.",
	},
	Case(BackendStalled): {
		severity: Error,
		means:    "A backend passes its health check, and makes no tokens.",
		summary:  "Backend $name is $text.",
		advice:   "Look at the server's GPU and log, and restart it. Its own health check does not notice this.",
	},
	Case(BackendTrialFailed): {
		severity: Error,
		means:    "A backend answers a trial request with an error or with rubbish.",
		summary:  "Backend $name is $text.",
		advice:   "Look for the error in the server's log, and restart it. For a gateway, check the key and the credit at its provider.",
	},
	BackendGarbled: {
		advice: "Restart the server. If that does not help, check its GPU, its weights and their precision.",
	},
	Case(BackendAsleep): {
		severity: Info,
		means:    "vLLM has been put to sleep.",
		summary:  "Backend $name is asleep.",
		advice:   "To have it picked again, wake it with a POST to its /wake_up.",
	},
	Case(BackendWorse): {
		severity: Warning,
		means:    "A backend still answers, and is far worse than usual.",
		summary:  "Backend $name is far worse than usual: $text.",
		advice:   "Look at its GPU, its log and what else runs on its machine, and restart it. Meanwhile, picks go to a sound twin if it has one.",
	},
	BackendLostGPU: {
		advice: "Check that its machine or container still sees the GPU, and restart it. A longer context, or another model, can also push a model out.",
	},
	BackendOverloaded: {
		advice: "If it gets more requests than usual, add a backend. If not, look for a full cache in its log, and restart it.",
	},
	Case(BackendsUnchecked): {
		severity: Warning,
		means:    "Polls failed while the monitor had trouble of its own.",
		summary:  "The monitor cannot check ${count:backend}: $text.",
		advice:   "Check the monitor's own machine and network, and then what those backends share, such as a switch.",
	},
	Case(BackendUntried): {
		severity: Warning,
		means:    "The last trial request says nothing about the backend.",
		summary:  "Backend $name could not be tried: $text.",
		advice:   "Set trial_model to a model of this backend that generates text, or remove trial_period. A rate limit passes by itself.",
	},
	Case(BackendNoModel): {
		severity: Error,
		means:    "A backend lists no model that could take a request.",
		summary:  "Backend $name is $text.",
		advice:   "Install or load a model on it. For a gateway, check which models its api_key may use.",
	},
	BackendListsNothing: {
		summary: "Backend $name lists no model.",
	},
	Case(BackendModelFailed): {
		severity: Error,
		means:    "One model of a backend cannot start, or has failed its trial.",
		summary:  "Model $labels does not work on backend $name: $text.",
		advice:   "Look for the error in the server's log. A damaged file and too little memory are common causes.",
	},
	SpareModelFailed: {
		severity: Warning,
	},
	Case(AliasUnmatched): {
		severity: Warning,
		means:    "One of a backend's aliases names no model that it lists.",
		summary:  "Backend $name has no model for these aliases: $text.",
		advice:   "Write each of aliases as ALIAS: MODEL_ID, with an ID that this backend lists.",
	},
	Case(ModelNoBackend): {
		severity: Error,
		means:    "A model has gone from a backend, and no other serves it.",
		summary:  "Model $labels has gone from backend $name, and no other serves it.",
		advice:   "Put the model back on a backend. If it was removed on purpose, this finding ends after a day.",
	},
	Case(EndpointDown): {
		severity: Error,
		means:    "An endpoint has no container left.",
		summary:  "Endpoint $name is down: it has no container left.",
		advice: "Start its containers, and check that their reports reach the monitor. If it was removed on purpose, this finding ends after a " +
			"day.",
	},
	Case(ReplicaDown): {
		severity: Warning,
		means:    "One URL of an endpoint has no container left, while others report.",
		summary:  "Replica $labels of endpoint $name is down, which leaves ${count:replica} up.",
		advice:   "Start its container, and check that its reports reach the monitor. If it was removed on purpose, this finding ends after a day.",
	},
}
