package fleet

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestSizeAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"7B": "7B", "7 b": "7B", "1.5B": "1.5B", "1,5B": "1.5B", "494.03M": "494M", "8x7B": "56B", "1T": "1T", "260K": "260K",
		"7000000000": "7B", "7_000_000_000": "7B", "7e9": "7B", "999.99M": "1B", "": "",
	} {
		var size Size
		if err := size.UnmarshalText([]byte(text)); err != nil || size.String() != want {
			t.Errorf("%q = %s, %v; want %s", text, size, err, want)
		}
	}
	for _, text := range []string{"7", "405", "4GB", "-7B", "large", "1,500M", "9e99B"} {
		if err := new(Size).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), "7B") {
			t.Errorf("%q: error = %v, want one with an example", text, err)
		}
	}
}

func TestKindAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]Kind{
		"vLLM": VLLM, "llama.cpp": LlamaCpp, "llamacpp": LlamaCpp, "Llama-CPP": LlamaCpp, "Lite LLM": LiteLLM, "OpenAI-style": OpenAI, "auto": "",
	} {
		if got := Kind("?"); got.UnmarshalText([]byte(text)) != nil || got != want {
			t.Errorf("%q = %q, want %q", text, got, want)
		}
	}
	if err := new(Kind).UnmarshalText([]byte("lmstudio")); err == nil || !strings.Contains(err.Error(), "litellm, llama.cpp, ollama") {
		t.Errorf("error = %v, want one that lists the kinds", err)
	}
}

func TestConfigNamesTheEntryAtFault(t *testing.T) {
	for text, says := range map[string]string{
		`backends: [{url: "http://a/v1", name: a, priority: -1, size: 7B, timeout: 5s, api_key: k, aliases: {chat: x}}, {url: "http://b", size: 7000000000}]`: "",
		`serving: {credentials: [{key: a, secret: s}, {key: b, secret: s, tenant: t, public: true}], auto_register: false}`:                                   "",

		`backends: [{url: "http://a", kind: LiteLLM, read_load: false, trial_period: 5m, trial_model: m, trial_timeout: 9s}]`: "",

		`backends: [{url: "http://a", trial_period: 1ms}]`:                      "trial_period must be at least",
		`backends: [{url: "http://a", trial_model: chat}]`:                      "need trial_period",
		`backends: [{name: a}]`:                                                 `entry 1 ("a"): url must be a whole`,
		`backends: [{url: "gpu1:8000"}]`:                                        "as in http://",
		`backends: [{url: "http://u:hunter2 @a"}]`:                              "url must be a whole",
		`backends: [{url: "http://u:1/hunter2@a"}]`:                             "percent-encode",
		`backends: [{url: "http://a?key=hunter2"}]`:                             "api_key",
		`backends: [{url: "http://u:hunter2@a", api_key: hunter2}]`:             "keep one",
		`backends: [{url: "http://a", api_key: "hunter2\nx"}]`:                  "one line",
		`backends: [{url: "http://a", aliases: {chat: ""}}]`:                    "ALIAS: MODEL_ID",
		`backends: [{url: "http://a", timeout: -1s}]`:                           "timeout",
		`backends: [{url: "http://a"}, {url: "http://A/v1/"}]`:                  "entry 2: entry 1 has the same url",
		`backends: [{url: "http://a", name: x}, {url: "http://b", name: "x "}]`: "same name",
		`backend_poll_period: 1ms`:                                              "at least 100ms",
		`backend_timeout: -1s`:                                                  "backend_timeout",
		`serving: {credentials: [{key: hunter2}]}`:                              "entry 1: give it both",
		`serving: {credentials: [{key: "a:hunter2", secret: s}]}`:               "colon",
		`serving: {credentials: [{key: a, secret: s}, {key: a, secret: t}]}`:    "same key",
		`serving: {container_timeout: 1ms}`:                                     "container_timeout",
		`serving: {max_containers: -1}`:                                         "max_containers",

		`serving: {credentials: [{key: a, secret: s, public: true}, {key: b, secret: s}]}`: `tenant "default"`,
	} {
		var config Config
		if err := yaml.Unmarshal([]byte(text), &config); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		err := config.Validate()
		if (err == nil) != (says == "") || err != nil && (!strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: error = %v, want %q and no secret", text, err, says)
		}
	}
}

func TestShownURLHasNoCredentials(t *testing.T) {
	for written, want := range map[string]string{
		"http://a:8000/v1":          "http://a:8000/v1",
		"https://u:p@ss@a/x?key=k":  "https://a/x",
		"u:p@a:8000#k":              "a:8000",
		"http://a/serve/@lab/chat":  "http://a/serve/@lab/chat",
		"http://u:p/ss@a/x":         "http://a/x",
		"http://u:p?s#s@a/x?key=k":  "http://a/x",
		"http://a/x?mail=m@example": "http://a/x",
	} {
		if got := shownURL(written); got != want {
			t.Errorf("shownURL(%q) = %q, want %q", written, got, want)
		}
	}
}
