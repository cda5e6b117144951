package fleet

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// placed builds a fleet from entries of the form NAME@HOST.
func placed(t *testing.T, entries string, options Options) *Fleet {
	var config Config
	for entry := range strings.FieldsSeq(entries) {
		name, host, _ := strings.Cut(entry, "@")
		config.Backends = append(config.Backends, BackendConfig{Name: name, URL: "http://" + host})
	}
	f, err := New(config, options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// keep records a fleet whose backends have been polled.
func (r *record) keep(f *Fleet) {
	known := facts{Backends: map[string]knownBackend{}}
	for _, b := range f.Report().Backends {
		known.Backends[b.Hash] = b.known(knownBackend{})
		r.names[b.Hash], r.observed[b.Hash] = b.Name, time.Now()
	}
	r.baseline = subject.Baseline{SeenAt: time.Now(), Facts: known}
}

func TestABackendKeepsItsHashWhileItsNameOrItsURLStays(t *testing.T) {
	a, b := shortHash("http://a"), shortHash("http://b")
	second := shortHash("after " + a)
	steps := []struct{ entries, want string }{
		{"one@a two@b", a + " " + b},
		{"one@b two@a", a + " " + b},
		{"one@c two@b", a + " " + b},
		{"new@a first@c @b", second + " " + a + " " + b},
		{"new@a first@d FIRST@b", second + " " + a + " " + b},
		{"FIRST@b first@d new@a", b + " " + a + " " + second},
	}
	for _, way := range []string{"restart", "reload"} {
		past := &record{names: map[string]string{}, observed: map[string]time.Time{}}
		var f *Fleet
		for _, step := range steps {
			f = placed(t, step.entries, map[string]Options{"restart": {Past: past}, "reload": {Previous: f}}[way])
			past.keep(f)
			var got []string
			for _, listed := range f.Report().Backends {
				got = append(got, listed.Hash)
				for _, asked := range []string{listed.Hash, listed.URL} {
					if found, _ := f.Report().find(asked); found.Hash != listed.Hash {
						t.Errorf("in %q, %s finds %s", step.entries, asked, found.URL)
					}
				}
			}
			if strings.Join(got, " ") != step.want {
				t.Fatalf("after a %s with %q, the hashes are %v, want %s", way, step.entries, got, step.want)
			}
		}
	}
}

func TestAReleasedHistoryFollowsABackendToItsNewURL(t *testing.T) {
	released := shortHash("http://a/")
	past := &record{
		baseline: subject.Baseline{SeenAt: time.Now(), Facts: json.RawMessage(`{"backends":{"` + released + `":{"state":"online"}}}`)},
		names:    map[string]string{shortHash("http://long-ago"): "one", released: "one"},
	}
	for _, entry := range []string{"one@b", released + "@b"} {
		if b := placed(t, entry, Options{Past: past}).Report().Backends[0]; b.Hash != released || b.Polled() {
			t.Errorf("%s is %+v", entry, b)
		}
	}
}
