package simswarm

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// The demo's models.
var (
	llama   = Model{"Meta-Llama-3-1-405B-Instruct-hf", 126, "https://huggingface.co/meta-llama/Meta-Llama-3.1-405B-Instruct", true}
	mixtral = Model{"mistralai/Mixtral-8x22B-Instruct-v0-1", 56, "https://huggingface.co/mistralai/Mixtral-8x22B-Instruct-v0.1", false}
	beluga  = Model{"StableBeluga2-hf", 80, "https://huggingface.co/petals-team/StableBeluga2", false}
	// notes has local weights and is only indexed.
	notes = Model{Prefix: "lab-notes-7b", Blocks: 32}
)

// No demo server ever serves these blocks of beluga, so that one model is always broken.
const gapStart, gapEnd = 52, 60

// card is a graphics card's speed through one block of a large model, in tokens a second.
type card struct {
	name               string
	forward, inference float64
}

var (
	h100    = card{"h100", 41000, 980}
	a100    = card{"a100", 23000, 610}
	a6000   = card{"a6000", 14500, 400}
	rtx4090 = card{"4090", 18500, 520}
	rtx3090 = card{"3090", 9800, 330}
	t4      = card{"t4", 2900, 115}
)

// phase is what a demo server is going through.
type phase int

const (
	serving phase = iota
	loading
	crashed // down, with its last announcement left to expire
	hung
	retired // down, after announcing that
)

// script is a server's life, which repeats. An empty one is all serving.
type script []struct {
	phase
	seconds time.Duration
}

func (s script) at(elapsed time.Duration) phase {
	for len(s) > 0 {
		for _, step := range s {
			if elapsed -= step.seconds * time.Second; elapsed < 0 {
				return step.phase
			}
		}
	}
	return serving
}

// link is how a demo server is reached.
type link int

const (
	direct link = iota
	viaRelay
	viaCappedRelay
)

// role is one server of the demo.
type role struct {
	name       string
	model      Model
	start, end int
	card       card
	link       link
	adapters   []string
	anonymous  bool
	outdated   bool
	// fault is what is wrong with its inference.
	fault  Compute
	script script
}

// leadingRoles are ordered so that the first few already make whole models.
func leadingRoles() []role {
	chat, code := "example-lab/support-chat-lora", "example-lab/code-review-lora"
	return []role{
		{name: "aurora-lab-1", model: mixtral, start: 0, end: 30, card: h100, adapters: []string{chat}},
		// Mixtral's last blocks have no other server, so it breaks for a minute and a half in every nine.
		{name: "harbour-cluster", model: mixtral, start: 28, end: 56, card: a100, adapters: []string{chat, code},
			script: script{{serving, 180}, {crashed, 60}, {loading, 30}, {serving, 270}}},
		{name: "https://compute.example.org/", model: llama, start: 0, end: 36, card: h100},
		{name: "northwind-hpc-1", model: llama, start: 36, end: 68, card: h100},
		{name: "northwind-hpc-2", model: llama, start: 68, end: 100, card: h100},
		{name: "glacier-institute", model: llama, start: 98, end: 126, card: a100},
		{name: "tidepool-lab", model: beluga, start: 0, end: 28, card: a6000, adapters: []string{code}},
		{name: "render-farm-night-shift", model: beluga, start: 24, end: gapStart, card: rtx4090},
		{name: "campus-cluster-b", model: beluga, start: gapEnd, end: 80, card: a6000},
		{name: "attic-rig", model: beluga, start: 46, end: 62, card: rtx3090, script: script{{crashed, 1}}},
		{name: "field-station", model: notes, start: 0, end: 32, card: rtx3090, link: viaCappedRelay},
		{name: "dorm-room-4090", model: llama, start: 20, end: 32, card: rtx4090, link: viaRelay},
		{name: "aurora-lab-2", model: llama, start: 0, end: 22, card: a100},
		{name: "meridian-robotics", model: llama, start: 30, end: 58, card: a100,
			script: script{{serving, 100}, {hung, 70}, {serving, 250}}},
		{name: "lighthouse-ai", model: llama, start: 56, end: 84, card: a100},
		{name: "spot-instance-7", model: llama, start: 84, end: 108, card: a100,
			script: script{{loading, 45}, {serving, 215}, {retired, 150}}},
		{name: "orchard-genomics", model: llama, start: 104, end: 126, card: a6000},
		{name: "basement-3090", model: llama, start: 78, end: 90, card: rtx3090, outdated: true,
			script: script{{serving, 60}, {crashed, 80}, {loading, 40}, {serving, 180}}},
		{name: "unnamed-1", model: llama, start: 92, end: 98, card: t4, anonymous: true},
		{name: "delta-language-lab", model: mixtral, start: 0, end: 20, card: a6000, adapters: []string{chat}},
		{name: "makerspace-gpu", model: mixtral, start: 18, end: 34, card: rtx4090, link: viaRelay},
		{name: "observatory-spare", model: mixtral, start: 32, end: 46, card: rtx3090, outdated: true,
			fault: Compute{Error: "CUDA error: an illegal memory access was encountered"}},
		{name: "unnamed-2", model: mixtral, start: 8, end: 16, card: t4, anonymous: true,
			script: script{{retired, 75}, {loading, 45}, {serving, 360}}},
		{name: "library-workstation", model: beluga, start: 8, end: 26, card: rtx3090},
	}
}

// extraRole makes up a server for a demo that is larger than its leading roles. One in ten has troubles.
func extraRole(i int, random *rand.Rand) role {
	places := []string{"alpine", "bayside", "cedar", "dune", "estuary", "fjord", "granite", "heath", "island", "juniper"}
	r := role{
		model: []Model{llama, llama, mixtral, beluga}[i%4],
		card:  []card{h100, a100, a6000, rtx4090, rtx4090, rtx3090, rtx3090, t4}[random.IntN(8)],
	}
	r.name = fmt.Sprintf("%s-%s-%d", places[random.IntN(len(places))], r.card.name, i)
	length := 6 + random.IntN(15)
	r.start = random.IntN(r.model.Blocks - length + 1)
	if r.model == beluga && r.start < gapEnd && r.start+length > gapStart {
		r.start = gapEnd
	}
	r.end = r.start + length
	r.anonymous, r.outdated = random.IntN(6) == 0, random.IntN(8) == 0
	if random.IntN(12) == 0 {
		r.link = viaRelay
	}
	if random.IntN(10) == 0 {
		trouble := []phase{crashed, retired}[random.IntN(2)]
		r.script = script{{serving, time.Duration(60 + random.IntN(900))}, {trouble, 90}, {loading, 45}}
	}
	return r
}
