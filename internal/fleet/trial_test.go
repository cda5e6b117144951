package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

const (
	chatPath   = "/v1/chat/completions"
	completion = `200 {"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"Hi"}}]}`
)

func TestTrialsAreOffByDefaultAndKeepToTheirPeriod(t *testing.T) {
	for period, want := range map[time.Duration]int{0: 0, 5 * time.Minute: 12, time.Hour: 1} {
		for _, answer := range []string{completion, "500 "} {
			synctest.Test(t, func(t *testing.T) {
				s := step(t, BackendConfig{TrialPeriod: period}, liteLLM(replies{chatPath: answer}))
				if s.polls(240); s.posts != want {
					t.Errorf("with a period of %s and the answer %.3s, an hour had %d trials, want %d", period, answer, s.posts, want)
				}
			})
		}
	}
}

func TestATrialAsksForAFewTokens(t *testing.T) {
	var sent struct {
		Model     string
		Messages  []struct{ Role, Content string }
		MaxTokens int `json:"max_tokens"`
	}
	c := newClient(BackendConfig{URL: "http://gpu1.example.org/v1", APIKey: "key"}, &blame.Watch{})
	c.http.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
		if json.NewDecoder(r.Body).Decode(&sent) == nil && r.Header.Get("Authorization") == "Bearer key" && r.Header.Get("Content-Type") == "application/json" {
			replies{chatPath: completion}.ServeHTTP(w, r)
		}
	})
	trial, _ := c.try(t.Context(), `a"b`, VLLM, time.Minute)
	if trial.Outcome != judge.Passed || sent.Model != `a"b` || sent.MaxTokens != trialTokens || len(sent.Messages) != 1 {
		t.Errorf("sent %+v, and got %+v", sent, trial)
	}
}

func TestWhatATrialMakesOfABackend(t *testing.T) {
	for name, test := range map[string]struct{ chat, plain, want string }{
		"a token":              {completion, "", "online passed 250ms"},
		"half a character":     {`500 {"error":{"code":500,"message":"Failed to parse input at pos 22: ?"}}`, completion, "online passed 250ms"},
		"an error in a stream": {"200 data: {\"error\":{}}\n\n", "", "offline failed 0s /v1/chat/completions did not answer with a completion"},
		"one mark":             {answers("!!!!!!!!"), "", "offline failed 0s the answer is garbled, as it has no letter or digit"},
		"no text":              {answers(""), "", "offline failed 0s the answer is garbled, as it has no text"},
		"a base model":         {"400 ", completion, "online passed 250ms"},
		"an embedder":          {"400 ", "404 ", "online not_checked 0s /v1/chat/completions answered 400 Bad Request"},
		"a rate limit":         {"429 ", completion, "online not_checked 0s /v1/chat/completions answered 429 Too Many Requests"},
		"an error":             {"500 ", completion, "offline failed 0s /v1/chat/completions answered 500 Internal Server Error"},
		"an error with 200":    {`200 {"error":"no"}`, "", "offline failed 0s /v1/chat/completions did not answer with a completion"},
		"a wrong key":          {"401 ", "", "offline failed 0s credentials refused (/v1/chat/completions answered 401 Unauthorized); check api_key"},
		"silence":              {"", "", "stalled failed 0s timed out after 1m0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := step(t, BackendConfig{TrialPeriod: time.Hour}, replies{"/health": "200 ", "/v1/models": vllmModels, chatPath: test.chat, "/v1/completions": test.plain})
			if test.chat == "" {
				s.hangs, s.replies[chatPath] = chatPath, completion
			}
			b := s.polls(2)
			got := strings.TrimSpace(fmt.Sprint(b.State, " ", b.Trial.Outcome, " ", b.Trial.FirstToken, " ", b.Trial.Reason))
			if got != test.want || s.picks("sql") != (b.State == Online) {
				t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
			}
		})
	}
}

func TestAFailedTrialCostsAGatewayOnlyThatModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{TrialPeriod: time.Minute, TrialModel: "B"},
			liteLLM(replies{"/v1/models": `200 {"data":[{"id":"a"},{"id":"b"}]}`, chatPath: "500 "}))
		if b := s.polls(1); b.State != Online || !s.picks("a") || s.picks("b") {
			t.Errorf("after the trial of b failed: %+v", b)
		}
		s.replies[chatPath] = completion
		if b := s.polls(4); !s.picks("b") || len(b.Unavailable) > 0 {
			t.Errorf("after it passed: %+v", b)
		}
	})
}

func TestAFailedTrialIsRepeatedOnceAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{TrialPeriod: time.Hour}, replies{"/health": "200 ", "/v1/models": vllmModels, chatPath: "500 "})
		restart := func() Backend {
			s.replies["/health"] = "503 "
			s.polls(1)
			s.replies["/health"] = "200 "
			return s.polls(1)
		}
		s.polls(1)
		for range 5 {
			restart()
		}
		if s.posts != 2 {
			t.Errorf("a backend that flaps got %d trials in one period, want 2", s.posts)
		}
		s.polls(240)
		s.replies[chatPath] = completion
		if b := restart(); b.State != Online {
			t.Errorf("after a restart that mended it, it is %s: %s", b.State, b.Reason)
		}
	})
}

func TestABackendIsTriedAsSoonAsItHasAModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{TrialPeriod: time.Hour}, liteLLM(replies{chatPath: completion, "/v1/models": `200 {"data":[]}`}))
		s.polls(2)
		s.replies["/v1/models"] = liteLLM(nil)["/v1/models"]
		if b := s.polls(1); b.Trial.Outcome != judge.Passed || s.posts != 1 {
			t.Errorf("after %d requests, its trial is %+v", s.posts, b.Trial)
		}
	})
}

func TestATrialLoadsNoModelIfOneIsLoaded(t *testing.T) {
	list := []Model{{ID: "bad", Reason: "failed"}, {ID: "cold", State: ModelUnloaded}, {ID: "warm", State: ModelLoaded}}
	for _, test := range []struct {
		models           []Model
		configured, want string
	}{{list, "", "warm"}, {list[:2], "", "cold"}, {list, "COLD", "cold"}, {list, "typo", ""}, {list[:1], "", ""}} {
		if got, whyNot := trialModel(test.models, test.configured, Trial{}); got != test.want || (got == "") == (whyNot == "") {
			t.Errorf("%+v: chose %q (%s)", test, got, whyNot)
		}
	}
}
