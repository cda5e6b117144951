package metrics

import "github.com/swarmvitals/swarmvitals/health/judge"

var outcomes = []judge.Outcome{judge.Passed, judge.Failed, judge.NotChecked}

// inference gives what trials have found of a model, and its capacity.
func (e exposition) inference(m *judge.Model) {
	gauge := func(name, help string, value float64, labels ...string) {
		e.gauge("model_"+name, help, value, append([]string{"model", m.Prefix}, labels...)...)
	}
	tried, doubted := map[judge.Outcome]int{}, 0
	for i := range m.Servers {
		if s := &m.Servers[i]; s.State == judge.Online {
			tried[s.Computes.Outcome]++
			if s.WrongOutput() {
				doubted++
			}
		}
	}
	for _, outcome := range outcomes {
		gauge("inference", "1 for the outcome of sending tokens through all blocks, and 0 for the others.", oneIf(m.Inference.Outcome == outcome), "state", outcome.String())
		gauge("inference_servers", "The model's online servers by the outcome of their latest trial.", float64(tried[outcome]), "state", outcome.String())
	}
	gauge("wrong_output_servers", "Online servers whose output is not the others', or has values that are no numbers.", float64(doubted))
	if m.Inference.Outcome == judge.Passed {
		gauge("measured_tokens_per_second", "The speed that the monitor measured through all blocks.", m.Inference.TokensPerSecond)
		gauge("first_token_seconds", "The measured time to the first token.", m.Inference.FirstToken.Seconds())
	}
	if share, known := m.CacheUse(); known {
		gauge("cache_use_ratio", "The share of the cache that clients hold on the fullest block.", share)
	}
	if m.Capacity != nil {
		gauge("free_sessions", "How many more sessions of 2,048 tokens are known to fit. Absent while that is unknown.", float64(m.Capacity.Sessions))
	}
}

// server gives the use and the speed of one span, as far as trials have shown them.
func (e exposition) server(s *judge.Server) {
	labels := []string{"model", s.Model, "peer_id", s.PeerID}
	if tokens, known := s.CacheInUse(); known {
		e.gauge("server_cache_used_tokens", "Tokens of the server's cache that clients hold.", float64(tokens), labels...)
		e.gauge("server_cache_tokens", "The most tokens that the server's cache has had room for.", float64(s.CacheSize), labels...)
	}
	if s.Step > 0 {
		e.gauge("server_step_seconds", "How long a token took through the server's blocks in its last trial.", s.Step.Seconds(), labels...)
	}
}
