package fleet

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// answers is a whole chat completion with this text.
func answers(text string) string {
	content, _ := json.Marshal(text)
	return `200 {"choices":[{"message":{"content":` + string(content) + `}}]}`
}

func TestGarbledTextIsToldFromAnAnswer(t *testing.T) {
	for _, text := range []string{
		"Hi", "Sure! Here are ten animals:\n\n1. Lion\n2. Tiger\n3.", "1. 狮子 (lion) 2. 老虎", "ライオン、象、きりん", "Лев, тигр, слон",
		"<think>\nOkay, the user wants ten animals", "Animals\n-------\n1. Cat, 2. Dog", "Cat, dog, and 象\uFFFD",
	} {
		if flaw := garbled(text); flaw != "" {
			t.Errorf("%q is garbled, as %s", text, flaw)
		}
	}
	for _, text := range []string{
		"", " \n\n\n", "!", "!!!!!!!!!!!!!!!!", "GGGGGGGGGGGGGGGG", "Sure!!!!!!!!!!!!!!!", "0000000000000000", strings.Repeat("<unk>", 16),
		strings.Repeat(" the", 16), strings.Repeat("I am ", 8), "a\uFFFD\uFFFDb\x01\uFFFDc", "_SETTINGS 很多 прав ();ción 있다", "#$%&*(@! ;:",
	} {
		if garbled(text) == "" {
			t.Errorf("%q passes for an answer", text)
		}
	}
}

func TestACompletionIsReadInEachForm(t *testing.T) {
	for _, body := range []string{
		`{"choices":[{"text":"A cat"}]}`,
		"{\n\"choices\":[{\"text\":\"A cat\",\"message\":{\"content\":\"A cat\"}}],\"error\":null}",
		`{"choices":[{"message":{"content":null,"reasoning":"A cat","reasoning_content":"A cat"}}]}`,
		": wait\r\n\r\ndata:{\"choices\":[{\"delta\":{\"reasoning_content\":\"A\"}}]}\r\n\r\n" +
			"data: {\"choices\":[{\"delta\":{\"content\":\" cat\"}}]}\n\ndata: {\"choices\":[]}\n\ndata: [DONE]\n\n",
	} {
		if text, ok := parseCompletion([]byte(body)); !ok || text != "A cat" {
			t.Errorf("%q was read as %q, %v", body, text, ok)
		}
	}
}

func FuzzCompletion(f *testing.F) {
	f.Add([]byte("data: {\"choices\":[{\"delta\":{\"content\":\"a a a a a\"}}]}\n\ndata: [DONE]\n"))
	f.Add([]byte(completion[4:]))
	f.Fuzz(func(t *testing.T, body []byte) {
		if text, ok := parseCompletion(body); !ok && garbled(text) != noText {
			t.Errorf("what is no completion has the text %q", text)
		}
	})
}

func TestOneOddAnswerFailsNoTrial(t *testing.T) {
	for _, test := range []struct {
		kind    Kind
		answers []string
		want    judge.Outcome
	}{
		{VLLM, []string{"________", "A cat"}, judge.Passed},
		{VLLM, []string{"________", "!!!!"}, judge.Failed},
		{LiteLLM, []string{""}, judge.Passed},
		{LiteLLM, []string{"!!!!", "!!!!"}, judge.Failed},
	} {
		left, c := test.answers, newClient(BackendConfig{URL: "http://gpu1.example.org"}, &blame.Watch{})
		c.http.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
			replies{chatPath: answers(left[0])}.ServeHTTP(w, r)
			left = left[1:]
		})
		if trial, _ := c.try(t.Context(), "chat", test.kind, time.Minute); trial.Outcome != test.want || len(left) > 0 {
			t.Errorf("%+v: the trial is %+v, with %q left", test, trial, left)
		}
	}
}

// slowStream is a transport that sends a token each second.
type slowStream struct{}

func (slowStream) RoundTrip(*http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	go func() {
		defer w.Close()
		for _, token := range []string{"A", " grey", " cat"} {
			time.Sleep(time.Second)
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"`+token+"\"}}]}\n\n")
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestTheFirstTokenIsTimedAsItArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(BackendConfig{URL: "http://gpu1.example.org"}, &blame.Watch{})
		c.http.Transport = slowStream{}
		if trial, _ := c.try(t.Context(), "chat", VLLM, time.Minute); trial.FirstToken != time.Second || trial.took != 3*time.Second {
			t.Errorf("the trial is %+v", trial)
		}
	})
}
