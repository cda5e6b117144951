package dialect

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

func TestKwaaiNetStates(t *testing.T) {
	shard, ollama := Signs{RunsBlocks: true}, Signs{Models: []string{"tiny:latest"}}
	for _, c := range []struct {
		version string
		state   announce.State
		loading string
		signs   Signs
		want    State
	}{
		{"0.6.2", announce.Online, "", shard, Serving},
		{"0.6.2", announce.Online, "", Signs{}, Serving},
		{"0.6.2", announce.Online, "", Signs{RunsBlocks: true, Models: ollama.Models}, Serving},
		{"0.6.2", announce.Offline, "", Signs{}, Idle},
		{"0.6.2", announce.Offline, "", shard, Loading},
		{"0.6.2", announce.Offline, "", ollama, WholeModel},
		{"0.6.9", announce.Offline, "false", Signs{}, Departed},
		{"0.7.2", announce.Offline, "", Signs{}, Departed},
		{"0.10.0-rc1", announce.Offline, "", Signs{}, Departed},
		{"0.7.2", announce.Joining, "", Signs{}, Idle},
		{"0.7.2", announce.Joining, "false", Signs{}, Idle},
		{"0.7.2", announce.Joining, "true", ollama, Loading},
		{"0.7.2", announce.Online, "false", ollama, WholeModel},
		{"0.3.14", announce.Online, "", shard, Idle},
	} {
		record := &announce.Server{State: c.state, Version: new("kwaai-" + c.version)}
		if c.loading != "" {
			record.Extra = map[string]string{"shard_loading": c.loading}
		}
		if got := Of(OfRecord(record)).State(record, c.signs); got != c.want {
			t.Errorf("%+v is %s", c, got)
		}
	}
	if got := Of(KwaaiNet).State(&announce.Server{Left: true, Version: new("kwaai-0.6.2")}, shard); got != Departed {
		t.Errorf("state -1 is %s", got)
	}
}

func TestPlaceholderIsNoSpeed(t *testing.T) {
	if got := Of(KwaaiNet).Speed(&announce.Server{Throughput: 10}, 16); got != (Speed{Placeholder: true}) {
		t.Errorf("the placeholder gives %+v", got)
	}
	if got := Of(KwaaiNet).Speed(&announce.Server{Throughput: 20}, 16); got != (Speed{Throughput: 20, BlocksPerSecond: 320}) {
		t.Errorf("a measured throughput gives %+v", got)
	}
}

func TestKwaaiNetLayouts(t *testing.T) {
	for name, c := range map[string]struct {
		offered []Span
		reach   int
		misfit  Span
		mend    []Span
	}{
		"tiles":                      {[]Span{{0, 8}, {8, 16}}, 16, Span{}, nil},
		"nothing":                    {nil, 0, Span{}, []Span{{0, 16}}},
		"a gap":                      {[]Span{{0, 4}, {8, 16}}, 4, Span{}, []Span{{4, 8}}},
		"an overlap":                 {[]Span{{0, 8}, {4, 16}}, 8, Span{4, 16}, []Span{{8, 16}}},
		"an overlap that is unused":  {[]Span{{0, 8}, {4, 16}, {8, 16}}, 16, Span{}, nil},
		"a wide span leads astray":   {[]Span{{0, 4}, {0, 8}, {4, 16}}, 8, Span{4, 16}, []Span{{8, 16}}},
		"an overlap is the wider":    {[]Span{{0, 8}, {8, 12}, {12, 16}, {4, 16}}, 8, Span{4, 16}, []Span{{8, 16}}},
		"a gap that no size can fit": {[]Span{{0, 4}, {10, 16}}, 4, Span{}, []Span{{4, 16}}},
	} {
		d := Of(KwaaiNet)
		if got := d.Layout(c.offered, 16); got.Reach != c.reach || got.Misfit != c.misfit {
			t.Errorf("%s: the layout is %+v", name, got)
		}
		if got := d.Mend(c.offered, 32, 16); !slices.Equal(got, c.mend) {
			t.Errorf("%s: it is mended by %v, want %v", name, got, c.mend)
		}
	}
}

func TestAdvisedSpansMendAndNeverHarm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		name := []Name{Petals, KwaaiNet}[random.IntN(2)]
		d, numBlocks, room := Of(name), 1+random.IntN(40), 1+random.IntN(32)
		var offered []Span
		for range random.IntN(8) {
			options := takeable(random.IntN(numBlocks)/2*2, 32, numBlocks)
			offered = append(offered, options[random.IntN(len(options))])
		}
		whole := func(added ...Span) bool { return d.Layout(slices.Concat(offered, added), numBlocks).Reach == numBlocks }
		mend := d.Mend(offered, room, numBlocks)
		if len(mend) > 0 && (whole() || !whole(mend...)) || !whole(d.Mend(offered, 32, numBlocks)...) {
			t.Fatalf("%q: %v of %d blocks is not mended by %v", name, offered, numBlocks, mend)
		}
		for _, span := range slices.Concat(mend, d.Choices(offered, room, numBlocks)) {
			if span.Len() > room || !d.Takes(span, numBlocks) || whole() && !whole(span) {
				t.Fatalf("%q: %v is advised beside %v of %d blocks, with room for %d", name, span, offered, numBlocks, room)
			}
		}
	}
}

func TestKwaaiNetChoicesBackTheWeakestSpan(t *testing.T) {
	offered := []Span{{0, 8}, {0, 8}, {8, 16}}
	for room, want := range map[int][]Span{
		3: nil,
		6: {{8, 12}, {12, 16}, {0, 4}, {4, 8}},
		9: {{8, 16}, {0, 8}},
	} {
		if got := Of(KwaaiNet).Choices(offered, room, 16); !slices.Equal(got, want) {
			t.Errorf("room for %d: %v, want %v", room, got, want)
		}
	}
}

func TestCommands(t *testing.T) {
	for name, want := range map[Name]string{
		Petals:       "python -m petals.cli.run_server lab/tiny ",
		BloomBee:     "python -m bloombee.cli.run_server lab/tiny ",
		BloomBeeNext: "python -m bloombee.cli.run_server lab/tiny ",
		Drift:        "python -m drift.cli.run_server lab/tiny ",
		KwaaiNet:     "kwaainet shard serve --start-block 24 --blocks 8", // 6 would be rounded to 4
	} {
		join := Join{Prefix: "tiny", Repository: "https://huggingface.co/lab/tiny", Span: Span{24, 30}}
		if got := Of(name).Command(join); !strings.HasPrefix(got, want) {
			t.Errorf("%q: %s", name, got)
		}
	}
}

func TestCommandSpellsOutWhatCannotBeSeen(t *testing.T) {
	if got, want := shellWord("a\u202e\n"), `'a'$'\342\200\256'''$'\012'''`; got != want {
		t.Errorf("shellWord = %s, want %s", got, want)
	}
}

func TestCommandWithoutASpanLetsTheServerChoose(t *testing.T) {
	for _, name := range Names() {
		if got := Of(name).Command(Join{Prefix: "tiny"}); strings.Contains(got, "block") {
			t.Errorf("%q: %s", name, got)
		}
	}
}

func TestIndexKeysNameTheirDialects(t *testing.T) {
	for key, want := range map[string]Name{"_petals.models": Petals, "_drift.models": Drift, "_bloombee.models": BloomBee, "other": Petals} {
		if got := OfIndex(key); got != want {
			t.Errorf("%s is of %q", key, got)
		}
	}
}

func TestSameModel(t *testing.T) {
	const llama = "Llama-3-1-8B-Instruct"
	for pair, want := range map[[2]string]bool{
		{"tiny:latest", "tiny"}:                                    true,
		{"llama3.1:8b", llama}:                                     true,
		{"llama3.1:8b-instruct-q4_K_M", "Meta-" + llama}:           true,
		{"llama3.1:latest", llama}:                                 true,
		{"hf.co/unsloth/Llama-3.1-8B-Instruct-GGUF:Q4_K_M", llama}: true,
		{"qwen2.5:0.5b", "Qwen2-5-0-5B-Instruct"}:                  true,
		{"llama3.1:70b", llama}:                                    false,
		{"llama3:8b", llama}:                                       false,
		{"llama3:latest", llama}:                                   false,
		{"tinyllama", "tiny"}:                                      false,
		{"nomic-embed-text", llama}:                                false,
		{":", llama}:                                               false,
	} {
		if got := SameModel(pair[0], pair[1]); got != want {
			t.Errorf("SameModel(%q, %q) = %v", pair[0], pair[1], got)
		}
	}
}
