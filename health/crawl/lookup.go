package crawl

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// keysAtOnce is how many keys are looked up together, so that the important models are read before time runs out.
const keysAtOnce = 4096

// makePlans returns a plan for each model of the last crawl, by prefix, or nil if this crawl is to read everything.
func (cr *crawl) makePlans() map[string]modelPlan {
	if cr.search.Cold() || !isLarge(cr.previous) {
		return nil
	}
	flawed := map[string]bool{}
	for _, skipped := range cr.previous.Skipped {
		flawed[skipped.Key] = true
	}
	usable := func(id string) bool {
		p := cr.earlier[id]
		return p != nil && p.Probe.Reached() && !p.Capped()
	}
	plans := map[string]modelPlan{}
	for i := range cr.previous.Models {
		m := &cr.previous.Models[i]
		plans[m.Prefix] = planModel(m, cr.turn, usable, func(key string) bool { return flawed[key] })
	}
	return plans
}

// planFor returns false for a model that is to be read whole.
func (cr *crawl) planFor(m *seen.ModelReading) (modelPlan, bool) {
	plan := cr.plans[m.Prefix]
	return plan, len(plan.expected) == m.NumBlocks
}

func keysAt(m *seen.ModelReading, blocks []int) []string {
	keys := make([]string, len(blocks))
	for i, block := range blocks {
		keys[i] = announce.BlockKey(m.Prefix, block)
	}
	return keys
}

func inChunks(keys []string, read func([]string)) {
	for chunk := range slices.Chunk(keys, keysAtOnce) {
		read(chunk)
	}
}

// lookUpFirst reads the first blocks of the models that have a plan, and all blocks of the others.
func (cr *crawl) lookUpFirst(models []*seen.ModelReading) {
	var first, wide, whole []string
	for _, m := range models {
		if plan, ok := cr.planFor(m); ok {
			first = append(first, keysAt(m, plan.first)...)
			wide = append(wide, keysAt(m, plan.wide)...)
		} else {
			whole = append(whole, keysOf(m.ModelSpec)...)
		}
	}
	cr.search.Add(wide) // so that they share the calls of the others
	inChunks(first, cr.search.Peek)
	cr.search.Widen(wide)
	inChunks(whole, cr.search.Get)
}

// lookUp reads the models, and returns what each block holds, by prefix.
func (cr *crawl) lookUp(models []*seen.ModelReading) map[string][]dht.Result {
	cr.lookUpFirst(models)
	// One replica can lack what the others have.
	inChunks(cr.differing(models, func(p modelPlan) []int { return p.first }), cr.search.Get)

	results := map[string][]dht.Result{}
	var (
		changed []*seen.ModelReading
		keys    []string
	)
	for _, m := range models {
		found := func(block int) dht.Result { return cr.search.Result(announce.BlockKey(m.Prefix, block)) }
		plan, ok := cr.planFor(m)
		if ok && !slices.ContainsFunc(plan.first, func(block int) bool { return !plan.confirms(block, found(block)) }) {
			results[m.Prefix] = plan.renew(found, cr.reading.Time)
		} else {
			changed = append(changed, m)
			keys = append(keys, keysOf(m.ModelSpec)...)
		}
	}
	inChunks(keys, cr.search.Peek)
	inChunks(cr.differing(changed, modelPlan.all), cr.search.Get)
	for _, m := range changed {
		for _, key := range keysOf(m.ModelSpec) {
			results[m.Prefix] = append(results[m.Prefix], cr.search.Result(key))
		}
	}
	return results
}

// differing returns the keys of those among some blocks of each planned model that are not as the last crawl left them.
func (cr *crawl) differing(models []*seen.ModelReading, among func(modelPlan) []int) []string {
	var keys []string
	for _, m := range models {
		plan, ok := cr.planFor(m)
		if !ok {
			continue
		}
		for _, block := range among(plan) {
			if key := announce.BlockKey(m.Prefix, block); !plan.confirms(block, cr.search.Result(key)) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
