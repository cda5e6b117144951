// Package weights reads a model's Hugging Face folder, and computes its blocks on one core of the CPU.
// It downloads nothing, and holds one row of a matrix at a time.
package weights

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

const (
	// maxConfigBytes is far above any real config.json, and far below a file of weights that is named by mistake.
	maxConfigBytes = 1 << 20
	// maxSize bounds each of a model's sizes.
	maxSize = 1 << 20
)

// ErrNotCovered marks a model whose blocks this package does not compute.
var ErrNotCovered = errors.New("not covered")

// Config is the shape of a model of any architecture, under the names that Llama's config.json uses.
// What the file leaves out has the value that transformers gives it.
type Config struct {
	// Architecture is such as llama, mixtral, falcon or bloom.
	Architecture string `json:"model_type"`
	Blocks       int    `json:"num_hidden_layers"`
	Hidden       int    `json:"hidden_size"`
	// Intermediate is the width of a block's feed-forward layer, or of each expert's.
	Intermediate  int `json:"intermediate_size"`
	Heads         int `json:"num_attention_heads"`
	KeyValueHeads int `json:"num_key_value_heads"`
	HeadSize      int `json:"head_dim"`
	Vocabulary    int `json:"vocab_size,omitempty"`
	// Experts is 0 unless a block is a mixture of experts.
	Experts         int `json:"num_local_experts,omitempty"`
	ExpertsPerToken int `json:"num_experts_per_tok,omitempty"`
	// Dtype is empty if the file does not name one.
	Dtype         string `json:"torch_dtype,omitempty"`
	AttentionBias bool   `json:"attention_bias,omitempty"`

	// These are Falcon's.
	NewDecoder        bool `json:"new_decoder_architecture,omitempty"`
	ParallelAttention bool `json:"parallel_attn,omitempty"`
	Bias              bool `json:"bias,omitempty"`
}

// configFile is config.json: the shape, its other names, and what only computing needs.
type configFile struct {
	Config
	NEmbed     int    `json:"n_embed"`
	NLayer     int    `json:"n_layer"`
	NHead      int    `json:"n_head"`
	NHeadKV    int    `json:"n_head_kv"`
	NumKVHeads int    `json:"num_kv_heads"`
	FFNHidden  int    `json:"ffn_hidden_size"`
	MultiQuery *bool  `json:"multi_query"`
	Parallel   *bool  `json:"parallel_attn"`
	NewDtype   string `json:"dtype"`

	Activation     string         `json:"hidden_act"`
	NormEpsilon    float64        `json:"rms_norm_eps"`
	Positions      float64        `json:"max_position_embeddings"`
	Theta          float64        `json:"rope_theta"`
	Scaling        *rotaryConfig  `json:"rope_scaling"`
	Rotary         *rotaryConfig  `json:"rope_parameters"`
	Window         int            `json:"sliding_window"`
	UsesWindow     bool           `json:"use_sliding_window"`
	UnwindowedUpTo int            `json:"max_window_layers"`
	TiedEmbeddings bool           `json:"tie_word_embeddings"`
	Quantisation   map[string]any `json:"quantization_config"`
}

// ReadConfig reads a config.json, or that of a folder.
func ReadConfig(path string) (Config, error) {
	file, err := readConfigFile(path)
	return file.Config, err
}

// ParseConfig reads the text of a config.json.
func ParseConfig(data []byte) (Config, error) {
	file, err := parseConfigFile(data)
	return file.Config, err
}

func readConfigFile(path string) (configFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	f, err := os.Open(path)
	if err != nil {
		return configFile{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxConfigBytes+1))
	if err != nil {
		return configFile{}, err
	}
	file, err := parseConfigFile(data)
	if err != nil {
		return configFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parseConfigFile(data []byte) (configFile, error) {
	if len(data) > maxConfigBytes {
		return configFile{}, errors.New("it is over 1 MiB, so it is no config.json")
	}
	var file configFile
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &file); err != nil {
		return configFile{}, fmt.Errorf("it is not a model's config.json: %w", err)
	}
	file.fillIn()
	if err := file.Validate(); err != nil {
		return configFile{}, err
	}
	return file, nil
}

// fillIn applies the other names and the defaults.
func (f *configFile) fillIn() {
	f.Blocks = cmp.Or(f.Blocks, f.NLayer)
	f.Hidden = cmp.Or(f.Hidden, f.NEmbed)
	f.Heads = cmp.Or(f.Heads, f.NHead)
	f.Dtype = cmp.Or(f.Dtype, f.NewDtype)
	f.Intermediate = cmp.Or(f.Intermediate, f.FFNHidden, 4*f.Hidden)
	f.HeadSize = cmp.Or(f.HeadSize, f.Hidden/max(f.Heads, 1))
	epsilon, theta := 1e-6, 1e4
	switch f.Architecture {
	case "falcon", "RefinedWeb", "RefinedWebModel": // the last two are its names before transformers took it in
		f.NewDecoder = f.NewDecoder || f.Architecture == "RefinedWeb"
		f.Architecture = "falcon"
		f.ParallelAttention = f.Parallel == nil || *f.Parallel
		if f.NewDecoder {
			f.KeyValueHeads = cmp.Or(f.NumKVHeads, f.NHeadKV)
		} else if f.MultiQuery == nil || *f.MultiQuery {
			f.KeyValueHeads = 1
		}
	case "mixtral":
		f.Experts = cmp.Or(f.Experts, 8)
		f.ExpertsPerToken = cmp.Or(f.ExpertsPerToken, 2)
		epsilon, theta = 1e-5, 1e6
	}
	f.KeyValueHeads = cmp.Or(f.KeyValueHeads, f.Heads)
	f.NormEpsilon = cmp.Or(f.NormEpsilon, epsilon)
	f.Rotary = cmp.Or(f.Rotary, f.Scaling, &rotaryConfig{})
	f.Rotary.Kind = cmp.Or(f.Rotary.Kind, f.Rotary.OldKind, "default")
	f.Rotary.Theta = cmp.Or(f.Rotary.Theta, f.Theta, theta)
	f.Rotary.Factor = cmp.Or(f.Rotary.Factor, 1)
	f.Rotary.Positions = cmp.Or(f.Rotary.Positions, f.Positions, 2048)
}

// Validate checks that the sizes are those of a model.
func (c Config) Validate() error {
	for _, size := range []struct {
		key          string
		value, least int
	}{
		{"num_hidden_layers", c.Blocks, 1},
		{"hidden_size", c.Hidden, 1},
		{"num_attention_heads", c.Heads, 1},
		{"num_key_value_heads", c.KeyValueHeads, 1},
		{"head_dim", c.HeadSize, 1},
		{"intermediate_size", c.Intermediate, 1},
		{"vocab_size", c.Vocabulary, 0},
		{"num_local_experts", c.Experts, 0},
	} {
		if size.value < size.least || size.value > maxSize {
			return fmt.Errorf("its %s is missing, or not from %d to %d", size.key, size.least, maxSize)
		}
	}
	if c.Heads%c.KeyValueHeads != 0 {
		return errors.New("its num_attention_heads is not a multiple of its num_key_value_heads")
	}
	return nil
}

// covered returns an ErrNotCovered that names what stands in the way of computing the model's blocks, or nil.
func (f *configFile) covered() error {
	var obstacle string
	switch {
	case !slices.Contains([]string{"llama", "mistral", "qwen2", "mixtral"}, f.Architecture):
		obstacle = fmt.Sprintf("the architecture %.40q", f.Architecture)
	case f.Activation != "" && f.Activation != "silu":
		obstacle = fmt.Sprintf("the activation %.40q", f.Activation)
	case f.Quantisation != nil:
		obstacle = "a folder of quantised weights"
	case !f.Rotary.known() || f.HeadSize%2 != 0:
		obstacle = fmt.Sprintf("the rotary embedding %.40q", f.Rotary.Kind)
	case f.Experts > 0 && (f.ExpertsPerToken < 1 || f.ExpertsPerToken > f.Experts):
		obstacle = fmt.Sprintf("a choice of %d experts from %d", f.ExpertsPerToken, f.Experts)
	default:
		return nil
	}
	return fmt.Errorf("%s is %w", obstacle, ErrNotCovered)
}

// window returns how many tokens back a block attends, the token itself included, or 0 for all.
func (f *configFile) window(block int) int {
	if f.Architecture == "llama" || (f.Architecture == "qwen2" && (!f.UsesWindow || block < f.UnwindowedUpTo)) {
		return 0
	}
	return max(f.Window, 0)
}
