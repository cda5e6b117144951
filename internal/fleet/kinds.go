package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kind is the software that a backend runs. It is empty until recognised.
type Kind string

// The kinds of backend.
const (
	VLLM     Kind = "vllm"
	LlamaCpp Kind = "llama.cpp"
	Ollama   Kind = "ollama"
	TGI      Kind = "tgi"
	SGLang   Kind = "sglang"
	LiteLLM  Kind = "litellm"
	// OpenAI is any other server that lists its models as OpenAI's API does.
	OpenAI Kind = "openai"
)

// kinds has what differs between the kinds, apart from the order of a poll's requests.
var kinds = map[Kind]struct {
	title string
	// oneEngine means that all its models run in one engine, so they work or fail together.
	oneEngine bool
	metrics   metricNames
}{
	VLLM: {"vLLM", true, metricNames{
		running: "vllm_num_requests_running", waiting: "vllm_num_requests_waiting", generated: "vllm_generation_tokens_total",
		cacheUse: []string{"vllm_kv_cache_usage_perc", "vllm_gpu_cache_usage_perc"},
		progress: []string{"vllm_prompt_tokens_total"},
		sleep:    "vllm_engine_sleep_state",
		means: map[Measure][]meanNames{
			TokenTime: histograms("vllm_inter_token_latency_seconds", "vllm_time_per_output_token_seconds"),
			WaitTime:  histograms("vllm_time_to_first_token_seconds"),
		},
		replies: "http_requests_total", replyStatus: "status",
	}},
	// The others count a request's tokens only when it ends, so they need a sign of progress that moves before then.
	SGLang: {"SGLang", true, metricNames{
		running: "sglang_num_running_reqs", waiting: "sglang_num_queue_reqs", generated: "sglang_generation_tokens_total",
		cacheUse: []string{"sglang_token_usage"},
		progress: []string{"sglang_prompt_tokens_total", "sglang_realtime_tokens_total", "sglang_num_used_tokens"},
		means: map[Measure][]meanNames{
			TokenTime: histograms("sglang_inter_token_latency_seconds"),
			WaitTime:  histograms("sglang_time_to_first_token_seconds"),
		},
		replies: "sglang_http_responses_total", replyStatus: "status_code",
	}},
	TGI: {"TGI", true, metricNames{
		running: "tgi_batch_current_size", waiting: "tgi_queue_size", generated: "tgi_request_generated_tokens_sum",
		progress: []string{"tgi_batch_inference_success"},
		means: map[Measure][]meanNames{
			TokenTime: histograms("tgi_request_mean_time_per_token_duration"),
			WaitTime:  histograms("tgi_request_queue_duration"),
		},
	}},
	LlamaCpp: {"llama.cpp", true, metricNames{
		running: "llamacpp_requests_processing", waiting: "llamacpp_requests_deferred", generated: "llamacpp_tokens_predicted_total",
		cacheUse: []string{"llamacpp_kv_cache_usage_ratio"},
		progress: []string{"llamacpp_n_decode_total", "llamacpp_prompt_tokens_total"},
		means:    map[Measure][]meanNames{TokenTime: {{"llamacpp_tokens_predicted_seconds_total", "llamacpp_tokens_predicted_total"}}},
	}},
	Ollama:  {title: "Ollama"},
	LiteLLM: {title: "LiteLLM"},
	OpenAI:  {title: "OpenAI-style"},
}

// Title is the kind as its makers write it, or nothing.
func (k Kind) Title() string { return kinds[k].title }

// isGateway reports whether a backend of this kind may pass its requests on to a provider that charges.
func (k Kind) isGateway() bool { return k == LiteLLM || k == OpenAI }

// UnmarshalText reads a kind in any letter case, with or without punctuation. "auto" leaves it to be recognised.
func (k *Kind) UnmarshalText(text []byte) error {
	bare := strings.NewReplacer(".", "", "-", "", "_", "", " ", "").Replace
	written := bare(strings.ToLower(string(text)))
	if written == "" || written == "auto" {
		*k = ""
		return nil
	}
	var known []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if written == bare(string(kind)) || written == bare(strings.ToLower(kind.Title())) {
			*k = kind
			return nil
		}
		known = append(known, string(kind))
	}
	return fmt.Errorf("kind %.40q is not one of %s; use openai for any other server, or leave it out", text, strings.Join(known, ", "))
}
