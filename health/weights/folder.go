package weights

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrMissing marks weights that a folder does not have, as when it holds a part of a model.
var ErrMissing = errors.New("the folder lacks")

// Folder is a Hugging Face folder as it was when it was opened. It holds no file open, and is safe for concurrent use.
type Folder struct {
	config  configFile
	tensors map[string]tensor
}

// Open reads a folder's config.json, and which tensors its safetensors files have. There may be none.
// A model that is not covered opens too, so that its Config can be had.
func Open(path string) (*Folder, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	config, err := readConfigFile(path)
	if err != nil {
		return nil, err
	}
	f := &Folder{config: config, tensors: map[string]tensor{}}
	if config.covered() != nil {
		return f, nil //nolint:nilerr // the folder says what is not covered when it is asked to compute
	}
	for _, entry := range entries {
		// macOS leaves a hidden file beside each that it copies.
		if filepath.Ext(entry.Name()) != ".safetensors" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := listTensors(filepath.Join(path, entry.Name()), f.tensors); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Config returns the model's shape.
func (f *Folder) Config() Config { return f.config.Config }

// Stamp returns a short text that changes when the folder's configuration or one of its files of weights does.
func (f *Folder) Stamp() string {
	files := map[string]bool{}
	for _, t := range f.tensors {
		files[fmt.Sprint(t.file.Name(), t.file.Size(), t.file.ModTime().UnixNano())] = true
	}
	text, _ := json.Marshal([]any{f.config, files}) // what was read from JSON can be written as JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// Check returns nil if the block can be computed. Otherwise the error is ErrNotCovered or ErrMissing, or names a tensor of the wrong shape.
func (f *Folder) Check(block int) error {
	_, err := f.block(block)
	return err
}

// Output is what blocks make of some tokens.
type Output struct {
	// States has the hidden states, one token after another.
	States []float32
	// Margins says for each token how clearly its experts were chosen: the least lead, in any block, of the last expert
	// that was taken over the first that was not, as a share of the spread of their scores. It is nil without experts.
	Margins []float64
}

// Run takes hidden states through the blocks from start up to end. They are those of a sequence's first tokens, one after another.
func (f *Folder) Run(ctx context.Context, start, end int, states []float32) (Output, error) {
	if len(states) == 0 || len(states)%f.config.Hidden != 0 {
		return Output{}, fmt.Errorf("%d values are not whole tokens of the hidden size %d", len(states), f.config.Hidden)
	}
	out := Output{States: slices.Clone(states)}
	tokens := slices.Collect(slices.Chunk(out.States, f.config.Hidden))
	for index := start; index < end; index++ {
		b, err := f.block(index)
		if err != nil {
			return Output{}, err
		}
		margins, err := b.run(ctx, tokens)
		if err != nil {
			return Output{}, err
		}
		for i, earlier := range out.Margins {
			margins[i] = min(margins[i], earlier)
		}
		out.Margins = margins
	}
	return out, nil
}

// Embed returns the hidden states that the first block gets for these token IDs.
func (f *Folder) Embed(ctx context.Context, ids []uint32) ([]float32, error) {
	finder := f.finder("")
	table := finder.tensor("embed_tokens.weight", f.config.Vocabulary, f.config.Hidden)
	if finder.err != nil {
		return nil, finder.err
	}
	var states []float32
	for _, id := range ids {
		if int64(id) >= int64(f.config.Vocabulary) {
			return nil, fmt.Errorf("token %d is not in a vocabulary of %d", id, f.config.Vocabulary)
		}
		err := table.eachRow(ctx, int(id), int(id)+1, func(_ int, row []float32) { states = append(states, row...) })
		if err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Logits returns the scores of the next token, from the last block's hidden states. It uses the last token's.
func (f *Folder) Logits(ctx context.Context, states []float32) ([]float32, error) {
	c := &f.config
	if len(states) < c.Hidden {
		return nil, fmt.Errorf("%d values are no token of the hidden size %d", len(states), c.Hidden)
	}
	headName := "lm_head"
	if c.TiedEmbeddings {
		headName = "embed_tokens"
	}
	finder := f.finder("")
	norm := finder.tensor("norm.weight", c.Hidden)
	head := finder.linear(headName, c.Vocabulary, c.Hidden)
	if finder.err != nil {
		return nil, finder.err
	}
	p := pass{ctx: ctx, config: c}
	last := [][]float32{states[len(states)-c.Hidden:]}
	logits := p.apply(head, p.normalise(norm, last))
	return logits[0], p.err
}

// finder looks up the tensors whose names have one prefix, and keeps its first error.
type finder struct {
	tensors map[string]tensor
	prefix  string
	err     error
}

func (f *Folder) finder(prefix string) *finder {
	return &finder{tensors: f.tensors, prefix: prefix, err: f.config.covered()}
}

func (f *finder) tensor(name string, shape ...int) tensor {
	name = f.prefix + name
	t, found := f.tensors[name]
	size := int64(t.valueBytes())
	for _, length := range shape {
		size *= int64(length)
	}
	switch {
	case f.err != nil:
	case !found:
		f.err = fmt.Errorf("%w %s", ErrMissing, name)
	case t.valueBytes() == 0:
		f.err = fmt.Errorf("the dtype %.16q is %w", t.Dtype, ErrNotCovered)
	case !slices.Equal(t.Shape, shape) || t.Offsets[1]-t.Offsets[0] != size:
		f.err = fmt.Errorf("%s does not have the shape %v that config.json gives it", name, shape)
	}
	return t
}

// linear is a matrix with a row for each output, and perhaps a bias.
type linear struct {
	weight tensor
	bias   *tensor
}

func (f *finder) linear(name string, outputs, inputs int) linear {
	l := linear{weight: f.tensor(name+".weight", outputs, inputs)}
	if _, biased := f.tensors[f.prefix+name+".bias"]; biased {
		l.bias = new(f.tensor(name+".bias", outputs))
	}
	return l
}

// biased is a linear that must have its bias, which may lie in another file than its matrix.
func (f *finder) biased(name string, outputs, inputs int) linear {
	f.tensor(name+".bias", outputs)
	return f.linear(name, outputs, inputs)
}
