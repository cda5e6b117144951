package announce

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPrefix is the length in bytes of the longest DHT prefix. Every block's key repeats it.
const maxPrefix = 256

// Model is one entry of a model index.
type Model struct {
	NumBlocks int64
	// Repository is untrusted text, and empty for local weights.
	Repository string
}

// IndexKeys returns the DHT keys under which Petals and its known forks list their models.
func IndexKeys() []string {
	return []string{"_petals.models", "_drift.models", "_agentgrid.models", "_bloombee.models"}
}

// CheckPrefix says why a model cannot have this DHT prefix, or returns nil.
func CheckPrefix(prefix string) error {
	switch {
	case prefix == "":
		return errors.New("the DHT prefix is empty")
	case len(prefix) > maxPrefix:
		return fmt.Errorf("the DHT prefix is over %d bytes long", maxPrefix)
	case strings.ContainsAny(prefix, ". "):
		return errors.New("a DHT prefix has no dot or space; Petals writes a dot in a model's name as a dash")
	case !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, unicode.IsControl):
		return errors.New("the DHT prefix is not printable text")
	}
	return nil
}

// ParseModel decodes an entry of a model index. Its error names the field.
func ParseModel(record []byte) (Model, error) {
	value, err := unpack(record)
	if err != nil {
		return Model{}, err
	}
	entry, ok := value.(map[string]any)
	if !ok {
		return Model{}, errors.New("the value is not a map")
	}
	var m Model
	if m.NumBlocks, ok = entry["num_blocks"].(int64); !ok || m.NumBlocks < 1 {
		return Model{}, fmt.Errorf("num_blocks: %w", notA(entry["num_blocks"], "an integer of 1 or more"))
	}
	f := &fields{unread: entry}
	if repository := field(f, "repository", asText); repository != nil {
		m.Repository = *repository
	}
	return m, f.err
}
