package fleet

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
)

func (l Load) String() string {
	var figures []string
	for _, figure := range []*float64{l.Running, l.Waiting, l.TokensPerSec, l.CacheUse} {
		if figures = append(figures, "-"); figure != nil {
			figures[len(figures)-1] = fmt.Sprint(*figure)
		}
	}
	return strings.Join(figures, " ")
}

// The names are those in each project's source.
func TestLoadIsReadFromEachKind(t *testing.T) {
	for name, test := range map[string]struct{ models, metrics, want string }{
		"vLLM with two engines": {vllmModels, `# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{engine="0",model_name="a \"b\" }"} 2.0
vllm:num_requests_running{engine="1",model_name="chat"} 1.0
vllm:num_requests_waiting{engine="0"} 4.0
vllm:num_requests_waiting_by_reason{reason="capacity"} 4.0
vllm:kv_cache_usage_perc{engine="0"} 0.75
vllm:kv_cache_usage_perc{engine="1"} 0.25
vllm:gpu_cache_usage_perc{engine="0"} 0.9
not a metric {
vllm:generation_tokens_total{engine="0"} TOKENS`, "3 4 20 0.5"},
		"an old vLLM, with CRLF": {vllmModels, "vllm:num_requests_running 1\r\nvllm:gpu_cache_usage_perc 0.1\r\n", "1 - - 0.1"},
		"SGLang": {
			sglangModels, "sglang:num_running_reqs{tp_rank=\"0\"} 5\nsglang:num_queue_reqs 0\nsglang_token_usage 0.3\nsglang:generation_tokens_total TOKENS\n", "5 0 20 0.3",
		},
		"SGLang, by priority and by shard": {sglangModels, `sglang:num_running_reqs{priority="",tp_rank="0",pp_rank="0",dp_rank="0"} 5
sglang:num_running_reqs{priority="",tp_rank="1",pp_rank="0",dp_rank="0"} 5
sglang:num_running_reqs{priority="",tp_rank="0",pp_rank="1",dp_rank="0"} 5
sglang:num_running_reqs{priority="",tp_rank="2",pp_rank="0",dp_rank="1"} 2
sglang:num_running_reqs{priority="1",tp_rank="0",pp_rank="0",dp_rank="0"} 5
sglang:num_queue_reqs{priority=""} 3
sglang:num_queue_reqs{priority="None"} 3
sglang_num_queue_reqs{priority=""} 3
sglang:generation_tokens_total{priority=""} 0
sglang:generation_tokens_total{priority="1"} TOKENS`, "7 3 20 -"},
		"TGI":       {tgiModels, "tgi_batch_current_size 2\ntgi_queue_size 7\ntgi_request_generated_tokens_sum TOKENS\n", "2 7 20 -"},
		"llama.cpp": {llamaModels, "llamacpp:requests_processing 1\nllamacpp:requests_deferred 2\nllamacpp:tokens_predicted_total TOKENS\n", "1 2 20 -"},
		"nonsense":  {vllmModels, "vllm:num_requests_running NaN\nvllm:num_requests_waiting -1\nvllm:kv_cache_usage_perc +Inf\n", "- - - -"},
		"a page":    {vllmModels, "<html>", "- - - -"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": test.models})
			after := func(tokens string) Backend {
				s.replies["/metrics"] = "200 " + strings.Replace(test.metrics, "TOKENS", tokens, 1)
				return s.polls(1)
			}
			after("1000")
			if b := after("1.3e3"); b.Load.String() != test.want || b.State != Online {
				t.Errorf("%s is %s with load %s, want %s", name, b.State, b.Load, test.want)
			}
			if b := after("5"); b.Load.TokensPerSec != nil {
				t.Errorf("%s: a restarted counter gave the load %s", name, b.Load)
			}
		})
	}
}

func vllmMetrics(running, prompt, generated int) string {
	return fmt.Sprintf("200 vllm:num_requests_running %d\nvllm:prompt_tokens_total %d\nvllm:generation_tokens_total %d\n", running, prompt, generated)
}

func TestABackendThatHoldsRequestsAndMakesNoTokensIsStalled(t *testing.T) {
	t.Run("named in its model list", func(t *testing.T) { testStall(t, vllmModels) })
	t.Run("known only by its metrics", func(t *testing.T) { testStall(t, servesChat()["/v1/models"]) })
}

func testStall(t *testing.T, models string) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": models})
		want := func(when string, polls int, metrics string, state State) {
			t.Helper()
			s.replies["/metrics"] = metrics
			if b := s.polls(polls); b.State != state || b.Kind != VLLM || s.picks("chat") != (state == Online) {
				t.Fatalf("%s %s is %s (%s), want %s", when, b.Kind, b.State, b.Reason, state)
			}
		}
		want("idle", 50, vllmMetrics(0, 10, 10), Online)
		want("busy, and still for 19 polls", 19, vllmMetrics(3, 10, 10), Online)
		want("reading a prompt", 20, vllmMetrics(3, 11, 10), Online)
		want("still for 20 polls", 1, vllmMetrics(3, 11, 10), Stalled)
		want("when /metrics fails for a while", 3, "500 ", Stalled)
		s.hangs = "/health"
		want("when its health check hangs", 1, vllmMetrics(3, 11, 10), Offline)
		s.hangs = ""
		want("back, and as still as before", 1, vllmMetrics(3, 11, 10), Stalled)
		want("after one token", 1, vllmMetrics(3, 11, 11), Online)
		want("still again", 20, vllmMetrics(3, 11, 11), Stalled)
		want("when /metrics fails for good", 21, "500 ", Online)
		want("without token counters", 50, "200 vllm:num_requests_running 3\n", Online)
	})
}

func TestALongRequestIsNoStallWhereTokensCountAtItsEnd(t *testing.T) {
	for models, metrics := range map[string]string{
		llamaModels:  "200 llamacpp:requests_processing 1\nllamacpp:tokens_predicted_total 9\nllamacpp:n_decode_total %d\n",
		tgiModels:    "200 tgi_batch_current_size 1\ntgi_request_generated_tokens_sum 9\ntgi_batch_inference_success{method=\"decode\"} %d\n",
		sglangModels: "200 sglang:num_running_reqs 1\nsglang:generation_tokens_total 9\nsglang:num_used_tokens %d\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": models})
			for i := range 2 * stallPolls {
				s.replies["/metrics"] = fmt.Sprintf(metrics, i)
				if b := s.polls(1); b.State != Online {
					t.Fatalf("%s is %s while it works", b.Kind, b.State)
				}
			}
			if b := s.polls(stallPolls); b.State != Stalled {
				t.Errorf("%s is %s once it stands still", b.Kind, b.State)
			}
		})
	}
}
