package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

const (
	maxModels  = 1000
	maxModelID = 512
)

var errNoModelList = errors.New("did not answer with a model list")

// decodeList reads a JSON list, or null, of at most maxModels entries.
// A field of an unexpected type is left empty, because servers differ in all but the name.
func decodeList[Entry any](list json.RawMessage) ([]*Entry, error) {
	if !bytes.HasPrefix(list, []byte("[")) && string(list) != "null" {
		return nil, errNoModelList
	}
	// Entries beyond an array's end are skipped at no cost in memory.
	var entries [maxModels + 1]*Entry
	_ = json.Unmarshal(list, &entries) // the syntax has been checked
	if entries[maxModels] != nil {
		return nil, fmt.Errorf("lists more than %d models", maxModels)
	}
	return slices.DeleteFunc(entries[:], func(e *Entry) bool { return e == nil }), nil
}

func usableID(id string) bool {
	return id != "" && len(id) <= maxModelID && !strings.ContainsFunc(id, unicode.IsControl)
}

func parseModelList(body []byte) (Kind, []Model, error) {
	type entry struct {
		ID      string `json:"id"`
		OwnedBy string `json:"owned_by"`
		Meta    struct {
			Parameters int64 `json:"n_params"`
		} `json:"meta"`
		// Aliases is from llama.cpp, and Status from its router.
		Aliases [8]string `json:"aliases"`
		Status  struct {
			Value  string `json:"value"`
			Failed bool   `json:"failed"`
		} `json:"status"`
	}
	var list struct {
		Data json.RawMessage `json:"data"`
	}
	if json.Unmarshal(body, &list) != nil {
		return "", nil, errNoModelList
	}
	entries, err := decodeList[entry](list.Data)
	if err != nil {
		return "", nil, err
	}
	kind, models := OpenAI, []Model(nil)
	for _, e := range entries {
		if !usableID(e.ID) {
			return "", nil, errNoModelList
		}
		kind = cmp.Or(kindByOwner[e.OwnedBy], kind)
		if len(entries) == 1 && e.OwnedBy == e.ID {
			kind = TGI
		}
		if !e.Status.Failed && e.Status.Value != "loading" && e.Status.Value != "downloading" {
			aliases := slices.DeleteFunc(e.Aliases[:], func(alias string) bool { return !usableID(alias) || alias == e.ID })
			models = append(models, Model{ID: e.ID, Aliases: aliases, Size: Size(max(e.Meta.Parameters, 0))})
		}
	}
	return kind, models, nil
}

var kindByOwner = map[string]Kind{"vllm": VLLM, "llamacpp": LlamaCpp, "sglang": SGLang}

func parseOllamaTags(body []byte) (Kind, []Model, error) {
	type entry struct {
		Name    string `json:"name"`
		Details struct {
			ParameterSize string `json:"parameter_size"`
		} `json:"details"`
	}
	var tags struct {
		Models json.RawMessage `json:"models"`
	}
	if json.Unmarshal(body, &tags) != nil {
		return "", nil, errNoModelList
	}
	entries, err := decodeList[entry](tags.Models)
	if err != nil {
		return "", nil, err
	}
	var models []Model
	for _, e := range entries {
		if !usableID(e.Name) {
			return "", nil, errNoModelList
		}
		model := Model{ID: e.Name}
		_ = model.Size.UnmarshalText([]byte(e.Details.ParameterSize)) // then the size is unknown
		if untagged, found := strings.CutSuffix(e.Name, ":latest"); found {
			model.Aliases = []string{untagged}
		}
		models = append(models, model)
	}
	return Ollama, models, nil
}

// parseTGIInfo is for releases of TGI that have no /v1/models.
func parseTGIInfo(body []byte) (Kind, []Model, error) {
	var info struct {
		ModelID string `json:"model_id"`
	}
	if json.Unmarshal(body, &info) != nil || !usableID(info.ModelID) {
		return "", nil, errNoModelList
	}
	return TGI, []Model{{ID: info.ModelID}}, nil
}

// addAliases gives freshly parsed models their configured names, and returns the aliases that fit none.
func addAliases(models []Model, aliases map[string]string) (unmatched []string) {
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if i := indexModel(models, strings.TrimSpace(aliases[alias])); i >= 0 {
			models[i].Aliases = append(models[i].Aliases, strings.TrimSpace(alias))
		} else {
			unmatched = append(unmatched, alias)
		}
	}
	return unmatched
}

func indexModel(models []Model, name string) int {
	return slices.IndexFunc(models, func(m Model) bool { return m.answersTo(name) })
}
