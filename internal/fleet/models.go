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

// modelList is a reply that lists models, and what it gives away about its server.
type modelList struct {
	kind   Kind
	models []Model
	// ownedByOpenAI is how LiteLLM marks every model, whoever made it.
	ownedByOpenAI bool
	// router is llama.cpp's mode for several models. Metered then has those whose load can be read without keeping them awake.
	router  bool
	metered []string
	// onCPU has, by ID, the share of each of Ollama's loaded models that is not in a GPU's memory.
	onCPU map[string]float64
}

func (l modelList) oneEngine() bool { return kinds[l.kind].oneEngine && !l.router }

// routerStatus is what llama.cpp's router says of a model.
type routerStatus struct {
	Value    string `json:"value"`
	Failed   bool   `json:"failed"`
	ExitCode int    `json:"exit_code"`
	// Args is the command line of the model's own server.
	Args []string `json:"args"`
}

// state also says why the model cannot take a request, if it cannot.
func (s routerStatus) state() (state ModelState, reason string) {
	switch {
	case s.Failed:
		return ModelFailed, fmt.Sprintf("its server failed with exit code %d", s.ExitCode)
	case s.Value == "failed": // as the router first wrote it
		return ModelFailed, "its server failed"
	case s.Value == "loading" || s.Value == "downloading":
		return ModelLoading, "it is " + s.Value
	}
	return map[string]ModelState{"loaded": ModelLoaded, "sleeping": ModelIdle, "unloaded": ModelUnloaded}[s.Value], ""
}

func parseModelList(body []byte) (modelList, error) {
	type entry struct {
		ID      string `json:"id"`
		OwnedBy string `json:"owned_by"`
		Meta    struct {
			Parameters int64 `json:"n_params"`
		} `json:"meta"`
		// Aliases is from llama.cpp.
		Aliases [8]string    `json:"aliases"`
		Status  routerStatus `json:"status"`
	}
	var reply struct {
		Data json.RawMessage `json:"data"`
	}
	if json.Unmarshal(body, &reply) != nil {
		return modelList{}, errNoModelList
	}
	entries, err := decodeList[entry](reply.Data)
	if err != nil {
		return modelList{}, err
	}
	list := modelList{kind: OpenAI}
	for _, e := range entries {
		if !usableID(e.ID) {
			return modelList{}, errNoModelList
		}
		list.kind = cmp.Or(kindByOwner[e.OwnedBy], list.kind)
		list.ownedByOpenAI = list.ownedByOpenAI || e.OwnedBy == "openai"
		if len(entries) == 1 && e.OwnedBy == e.ID && !list.ownedByOpenAI {
			list.kind = TGI
		}
		aliases := slices.DeleteFunc(e.Aliases[:], func(alias string) bool { return !usableID(alias) || alias == e.ID })
		model := Model{ID: e.ID, Aliases: aliases, Size: Size(max(e.Meta.Parameters, 0))}
		model.State, model.Reason = e.Status.state()
		list.router = list.router || model.State != ""
		if model.State == ModelLoaded && slices.Contains(e.Status.Args, "--metrics") && !slices.Contains(e.Status.Args, "--sleep-idle-seconds") {
			list.metered = append(list.metered, e.ID)
		}
		list.models = append(list.models, model)
	}
	return list, nil
}

var kindByOwner = map[string]Kind{"vllm": VLLM, "llamacpp": LlamaCpp, "sglang": SGLang}

// parseOllamaTags reads /api/tags and /api/ps, which have the same form.
func parseOllamaTags(body []byte) (modelList, error) {
	type entry struct {
		Name     string  `json:"name"`
		Bytes    float64 `json:"size"`
		GPUBytes float64 `json:"size_vram"`
		Details  struct {
			ParameterSize string `json:"parameter_size"`
		} `json:"details"`
	}
	var tags struct {
		Models json.RawMessage `json:"models"`
	}
	if json.Unmarshal(body, &tags) != nil {
		return modelList{}, errNoModelList
	}
	entries, err := decodeList[entry](tags.Models)
	if err != nil {
		return modelList{}, err
	}
	list := modelList{kind: Ollama, onCPU: map[string]float64{}}
	for _, e := range entries {
		if !usableID(e.Name) {
			return modelList{}, errNoModelList
		}
		model := Model{ID: e.Name}
		_ = model.Size.UnmarshalText([]byte(e.Details.ParameterSize)) // then the size is unknown
		if untagged, found := strings.CutSuffix(e.Name, ":latest"); found {
			model.Aliases = []string{untagged}
		}
		if e.Bytes > 0 {
			list.onCPU[e.Name] = 1 - min(max(e.GPUBytes/e.Bytes, 0), 1)
		}
		list.models = append(list.models, model)
	}
	return list, nil
}

// parseTGIInfo is for releases of TGI that have no /v1/models.
func parseTGIInfo(body []byte) (modelList, error) {
	var info struct {
		ModelID string `json:"model_id"`
	}
	if json.Unmarshal(body, &info) != nil || !usableID(info.ModelID) {
		return modelList{}, errNoModelList
	}
	return modelList{kind: TGI, models: []Model{{ID: info.ModelID}}}, nil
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
