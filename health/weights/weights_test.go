package weights

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func relativeError(got, want, input []float32) float64 {
	var errs, changes float64
	for i := range want {
		errs += math.Pow(float64(got[i]-want[i]), 2)
		change := float64(want[i])
		if input != nil {
			change -= float64(input[i])
		}
		changes += change * change
	}
	return math.Sqrt(errs / changes)
}

// checkAnswers compares each block, the embeddings and the logits with what tools/realblocks.py had transformers compute.
func checkAnswers(t *testing.T, path string) {
	t.Helper()
	var want struct {
		Tokens []uint32
		States [][]float32
		Logits []float32
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(path, "answers.json"))), &want); err != nil {
		t.Fatal(err)
	}
	f := must(Open(path))
	blocks, worst := f.Config().Blocks, 0.0
	check := func(what string, got, want, input []float32) {
		e := relativeError(got, want, input)
		if worst = max(worst, e); !(e <= 1e-4) {
			t.Errorf("the relative error of %s is %g", what, e)
		}
	}
	check("the embeddings", must(f.Embed(t.Context(), want.Tokens)), want.States[0], nil)
	for block := range blocks {
		check("a block", must(f.Run(t.Context(), block, block+1, want.States[block])).States, want.States[block+1], want.States[block])
	}
	whole := must(f.Run(t.Context(), 0, blocks, want.States[0]))
	check("the whole span", whole.States, want.States[blocks], want.States[0])
	check("the logits", must(f.Logits(t.Context(), whole.States)), want.Logits, nil)
	if hasExperts := f.Config().Experts > 0; hasExperts != (len(whole.Margins) == len(want.Tokens)) {
		t.Errorf("the margins are %v", whole.Margins)
	}
	t.Logf("the largest relative error over %d blocks is %.2g", blocks, worst)
}

func TestEachArchitectureAgreesWithTransformers(t *testing.T) {
	for _, name := range []string{"llama", "llama-linear", "llama-dynamic", "llama-yarn", "llama3", "mistral", "qwen2", "mixtral"} {
		t.Run(name, func(t *testing.T) { checkAnswers(t, filepath.Join("testdata", name)) })
	}
}

// Any other folder can be checked with: tools/realblocks.py answer FOLDER && go test ./health/weights -run Another -folder FOLDER
var otherFolder = flag.String("folder", "testdata/llama", "a Hugging Face folder that has an answers.json")

func TestAnotherFolderAgreesWithTransformers(t *testing.T) { checkAnswers(t, *otherFolder) }

func TestConfigsOfEachArchitecture(t *testing.T) {
	for text, want := range map[string]Config{
		`{"model_type": "bloom", "n_embed": 14336, "n_layer": 70, "num_attention_heads": 112}`: {
			Architecture: "bloom", Blocks: 70, Hidden: 14336, Intermediate: 57344, Heads: 112, KeyValueHeads: 112, HeadSize: 128,
		},
		`{"model_type": "RefinedWebModel", "hidden_size": 4544, "n_layer": 32, "n_head": 71, "multi_query": true}`: {
			Architecture: "falcon", Blocks: 32, Hidden: 4544, Intermediate: 18176, Heads: 71, KeyValueHeads: 1, HeadSize: 64,
			ParallelAttention: true,
		},
		"\uFEFF{\"model_type\": \"llama\",\r\n" + `"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4,
			"intermediate_size": 96, "dtype": "bfloat16", "head_dim": null, "rope_scaling": null}`: {
			Architecture: "llama", Blocks: 2, Hidden: 64, Intermediate: 96, Heads: 4, KeyValueHeads: 4, HeadSize: 16, Dtype: "bfloat16",
		},
	} {
		if got, err := ParseConfig([]byte(text)); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		`{}`:                            "num_hidden_layers is missing",
		`hidden_size: 4`:                "not a model's config.json",
		`{"n_layer": 2, "n_embed": -1}`: "hidden_size",
		strings.Repeat(" ", 2<<20):      "over 1 MiB",
	} {
		if _, err := ParseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

// changed returns a copy of the small Llama in which one file has been edited.
func changed(t *testing.T, pattern string, edit func([]byte) []byte) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/llama")); err != nil {
		t.Fatal(err)
	}
	files := must(filepath.Glob(filepath.Join(dir, pattern)))
	last := files[len(files)-1]
	if err := os.WriteFile(last, edit(must(os.ReadFile(last))), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func replacing(old, replacement string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(replacement), 1) }
}

func TestWhatAFolderCannotCompute(t *testing.T) {
	f := must(Open(changed(t, "config.json", replacing(`"model_type": "llama"`, `"model_type": "gemma"`))))
	if err := f.Check(0); !errors.Is(err, ErrNotCovered) || !strings.Contains(err.Error(), "gemma") {
		t.Errorf("another architecture gives %v", err)
	}
	f = must(Open(changed(t, "*.safetensors", func(data []byte) []byte { return data[:len(data)/3] })))
	if first, last := f.Check(0), f.Check(1); first != nil || !errors.Is(last, ErrMissing) {
		t.Errorf("a download that was cut short gives %v and %v", first, last)
	}
	f = must(Open(changed(t, "config.json", replacing(`"intermediate_size": 48`, `"intermediate_size": 64`))))
	if err := f.Check(0); err == nil || !strings.Contains(err.Error(), "shape [64 32]") {
		t.Errorf("another model's config.json gives %v", err)
	}
	pointer := func([]byte) []byte { return []byte("version https://git-lfs.github.com/spec/v1\n") }
	if _, err := Open(changed(t, "*.safetensors", pointer)); err == nil || !strings.Contains(err.Error(), "Git LFS") {
		t.Errorf("a pointer gives %v", err)
	}
}

func TestAFileThatWasReplacedIsNotRead(t *testing.T) {
	dir := changed(t, "config.json", bytes.Clone)
	f := must(Open(dir))
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.safetensors"))) {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := f.Run(t.Context(), 0, 1, make([]float32, 32)); err == nil {
		t.Error("it was read at the old offsets")
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/llama3/config.json")))
	f.Add(append([]byte{54, 0, 0, 0, 0, 0, 0, 0}, `{"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}1234`...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := ParseConfig(data); err == nil && c.Validate() != nil {
			t.Errorf("%+v was accepted", c)
		}
		listed, _ := readHeader(bytes.NewReader(data), int64(len(data)))
		for name, tensor := range listed {
			if tensor.Offsets[0] < 8 || tensor.Offsets[1] > int64(len(data)) {
				t.Errorf("%q lies at %v, outside the file", name, tensor.Offsets)
			}
		}
	})
}
