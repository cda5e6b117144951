package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The causes of a failed Pick. The error that wraps one says more, and holds no address.
var (
	ErrUnavailable    = errors.New("no backend is available")
	ErrUnknownBackend = errors.New("current is not the URL, name or hash of a configured backend; pass model as well")
)

// Choice is the backend that should take a request.
type Choice struct {
	Backend Backend
	// Model is the ID by which the backend knows the model asked for. It is empty if none was asked for.
	Model string
}

// Pick chooses an online backend for a model: one that has it loaded, the best priority, and among equals the next in turn.
// With no model it takes the first that serves any. If current, a backend's URL, name or hash, is online
// and serves the model, it is kept; otherwise its replacement serves the same model.
// Throughout, a backend that is far worse than usual gives way to a sound twin.
func (f *Fleet) Pick(ctx context.Context, model, current string) (Choice, error) {
	model, current = strings.TrimSpace(model), strings.TrimSpace(current)
	report := f.Report()
	backends := report.Backends
	if len(backends) == 0 {
		return Choice{}, fmt.Errorf("%w: none is configured", ErrUnavailable)
	}
	held, known := report.find(current)
	switch {
	case known && held.takesRequests() && (model == "" || held.serves(model)) && !held.givesWay(model, backends):
		return held.choice(model), nil
	case model != "":
		return f.pickFor(ctx, backends, model)
	case known:
		return f.replace(ctx, backends, held)
	case current != "":
		return Choice{}, ErrUnknownBackend
	}
	if i := slices.IndexFunc(backends, func(b Backend) bool { return b.takesRequests() && !b.givesWay("", backends) }); i >= 0 {
		return Choice{Backend: backends[i]}, nil
	}
	return Choice{}, fmt.Errorf("%w: %s", ErrUnavailable, explain(backends))
}

// find returns the backend that has this hash, URL or name.
func (r *Report) find(current string) (Backend, bool) {
	place := shortHash(rootURL(current))
	i := slices.IndexFunc(r.Backends, func(b Backend) bool { return b.place == place || current != "" && b.Name == current })
	if i < 0 { // a URL can also be the one that a backend had first
		hashes := append(urlHashes(current), current)
		i = slices.IndexFunc(r.Backends, func(b Backend) bool {
			return slices.ContainsFunc(b.Hashes, func(hash string) bool { return slices.Contains(hashes, hash) })
		})
	}
	if i < 0 {
		return Backend{}, false
	}
	return r.Backends[i], true
}

func (f *Fleet) pickFor(ctx context.Context, backends []Backend, model string) (Choice, error) {
	serving := filter(backends, func(b Backend) bool { return b.serves(model) && !b.givesWay(model, backends) })
	if chosen, found := f.next(ctx, serving, Model{ID: model}); found {
		return chosen.choice(model), nil
	}
	if len(serving) > 0 {
		return Choice{}, fmt.Errorf("%w for model %.200q: %s", ErrUnavailable, model, explain(serving))
	}
	for _, b := range backends {
		if i := indexModel(b.Unavailable, model); i >= 0 {
			return Choice{}, fmt.Errorf("%w for model %.200q: on %s, %s", ErrUnavailable, model, b.Label(), b.Unavailable[i].Reason)
		}
	}
	cause := "no online backend serves it"
	if down := filter(backends, func(b Backend) bool { return b.State != Online }); len(down) > 0 {
		cause += ", and " + explain(down)
	}
	return Choice{}, fmt.Errorf("%w for model %.200q: %s", ErrUnavailable, model, cause)
}

// replace finds a stand-in for a backend when the caller has not said which of its models it was using.
// The stand-in must therefore serve them all.
func (f *Fleet) replace(ctx context.Context, backends []Backend, gone Backend) (Choice, error) {
	refuse := func(cause string) (Choice, error) {
		return Choice{}, fmt.Errorf("%w: %s, and %s", ErrUnavailable, explain([]Backend{gone}), cause)
	}
	if len(gone.Models) == 0 {
		return refuse("what it served is unknown; pass model as well")
	}
	able := filter(backends, func(b Backend) bool { return b.servesAll(gone.Models) })
	able = filter(able, func(b Backend) bool { return !b.givesWay("", able) })
	chosen, found := f.next(ctx, able, gone.Models[0])
	switch {
	case found && len(gone.Models) == 1:
		return chosen.choice(chosen.nameFor(gone.Models[0])), nil
	case found:
		return Choice{Backend: chosen}, nil
	case len(gone.Models) == 1:
		return refuse(fmt.Sprintf("no online backend serves its model %q", gone.Models[0].ID))
	}
	return refuse("no online backend serves all its models; pass model as well")
}

// next takes the model's next turn among the best of the online backends that serve it.
func (f *Fleet) next(ctx context.Context, serving []Backend, model Model) (Backend, bool) {
	online := filter(serving, func(b Backend) bool { return b.State == Online })
	if len(online) == 0 {
		return Backend{}, false
	}
	// An unloaded model may never load, so it gives way to a loaded one at any priority. It does not give way
	// to a gateway, which does not tell, and which may be the last resort because it charges.
	if slices.ContainsFunc(online, func(b Backend) bool { return b.stateOf(model) == ModelLoaded }) {
		online = filter(online, func(b Backend) bool { return b.stateOf(model) != ModelUnloaded })
	}
	best := slices.MinFunc(online, func(a, b Backend) int { return cmp.Compare(a.Priority, b.Priority) })
	equals := filter(online, func(b Backend) bool { return b.Priority == best.Priority })
	if ready := filter(equals, func(b Backend) bool { return b.stateOf(model) != ModelIdle && b.stateOf(model) != ModelUnloaded }); len(ready) > 0 {
		equals = ready
	}
	if len(equals) == 1 {
		return equals[0], true
	}
	slices.SortFunc(equals, func(a, b Backend) int { return cmp.Compare(a.URL, b.URL) })
	return equals[f.turns.take(ctx, strings.ToLower(model.ID))%uint64(len(equals))], true
}

// givesWay reports whether the backend is far worse than usual at a model, or with none named at any,
// while one of the others is a sound twin. A gateway of worse priority is no twin, since it may charge.
func (b Backend) givesWay(model string, others []Backend) bool {
	return b.worseAt(model) && slices.ContainsFunc(others, func(twin Backend) bool {
		dearer := twin.Kind.isGateway() && !b.Kind.isGateway() && twin.Priority > b.Priority
		able := twin.serves(model) || model == "" && twin.servesAll(b.Models)
		return twin.takesRequests() && able && !dearer && !twin.worseAt(model)
	})
}

func (b Backend) worseAt(model string) bool {
	return slices.ContainsFunc(b.Declines, func(d Decline) bool {
		return model == "" || d.Model == "" || d.Model == b.choice(model).Model
	})
}

func (b Backend) servesAll(models []Model) bool {
	return !slices.ContainsFunc(models, func(m Model) bool { return b.nameFor(m) == "" })
}

func (b Backend) takesRequests() bool { return b.State == Online && len(b.Models) > 0 }

// stateOf says how ready another's model is on a backend that serves it.
func (b Backend) stateOf(m Model) ModelState {
	state := b.Models[indexModel(b.Models, b.nameFor(m))].State
	if state == "" && kinds[b.Kind].oneEngine {
		return ModelLoaded
	}
	return state
}

func (b Backend) serves(model string) bool { return indexModel(b.Models, model) >= 0 }

// nameFor returns a name under which the backend serves another's model, or nothing.
func (b Backend) nameFor(m Model) string {
	for _, name := range m.names() {
		if b.serves(name) {
			return name
		}
	}
	return ""
}

func (b Backend) choice(model string) Choice {
	if i := indexModel(b.Models, model); i >= 0 {
		return Choice{b, b.Models[i].ID}
	}
	return Choice{Backend: b}
}

func filter[T any](list []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// explain says why the first few of these backends take no requests.
func explain(backends []Backend) string {
	const named = 3
	var causes []string
	for _, b := range backends[:min(len(backends), named)] {
		switch b.State {
		case Online:
			causes = append(causes, b.Label()+" lists no model")
		case Loading, Asleep:
			causes = append(causes, b.Label()+" is "+string(b.State))
		default:
			causes = append(causes, fmt.Sprintf("%s is %s (%s)", b.Label(), b.State, b.Reason))
		}
	}
	if len(backends) > named {
		causes = append(causes, fmt.Sprintf("%d more cannot serve either", len(backends)-named))
	}
	return strings.Join(causes, ", ")
}
