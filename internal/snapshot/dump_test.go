package snapshot

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

func zip(text []byte) []byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(text)
	_ = w.Close()
	return zipped.Bytes()
}

func fileWith(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump.json")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDumpRoundTripsHoweverItIsSaved(t *testing.T) {
	saved, path := crawl(1, 8), fileWith(t, []byte("an earlier file"))
	if err := WriteDump(path, saved); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	var indented bytes.Buffer
	_ = json.Indent(&indented, text, "", "  ")
	for name, content := range map[string][]byte{
		"as written":         text,
		"gzipped":            zip(text),
		"edited on Windows":  []byte("\ufeff" + strings.ReplaceAll(indented.String(), "\n", "\r\n")),
		"with a later field": bytes.Replace(text, []byte("{"), []byte(`{"later": [1],`), 1),
	} {
		read, err := ReadDump(fileWith(t, content))
		if diff := cmp.Diff(saved, read); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadDumpsAreExplained(t *testing.T) {
	good, _ := encode(crawl(1, 4))
	edit := func(old, with string) []byte { return bytes.Replace(good, []byte(old), []byte(with), 1) }
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "cut short"},
		{good[:len(good)/2], "cut short"},
		{zip(good)[:100], "unexpected EOF"},
		{[]byte("\xff\xfe{\x00"), "UTF-16"},
		{[]byte(`{"bootstrap_states": []}`), "not made by swarmvitals status --dump"},
		{[]byte(`[1]`), "not made by swarmvitals status --dump"},
		{[]byte(`{"observation": {"time": 1}, "format": 3}`), "use a newer release"},
		{edit(`"num_blocks":126`, `"num_blocks":1000000000`), "number of blocks"},
		{edit(`"num_blocks":126`, `"num_blocks":"126"`), "damaged"},
		{edit(`"update_period_ns":`, `"update_period_ns":-`), "update period"},
		{edit(`"peers":[`, `"peers":[`+strings.Repeat("{},", maxItems)), "500000 items"},
		{bytes.Repeat(zip(make([]byte, 1<<20)), 10_000), "64 MiB"},
	} {
		path := fileWith(t, c.content)
		if _, err := ReadDump(path); err == nil || !strings.Contains(err.Error(), c.want) || strings.Count(err.Error(), path) != 1 {
			t.Errorf("ReadDump of %.40q: error = %v, want one with %q and the path", c.content, err, c.want)
		}
	}
}

func TestWriteDumpReplacesOnlyFiles(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	if err := os.Symlink("elsewhere", link); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{dir: "not a regular file", link: "not a regular file", filepath.Join(dir, "no", "dump"): "no such file"} {
		if err := WriteDump(path, crawl(1, 4)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("WriteDump(%s) error = %v, want one with %q", path, err, want)
		}
	}
}

// FuzzSnapshot checks that whatever is accepted can be assessed, rendered and stored again.
func FuzzSnapshot(f *testing.F) {
	good, _ := encode(crawl(1, 2))
	crawled, err := os.ReadFile(format1 + "/dump.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(crawled)
	f.Add(good)
	f.Add(zip(good))
	f.Add([]byte(`{"format":1,"update_period_ns":1,"observation":{"time":"2026-01-01T00:00:00Z","failure":"No node answered."}}`))
	f.Add([]byte(`{"format":1,"fence":3,"generation":"1-a","members":{"state.json":{"size":1,"sha256":""}},"writing":"2-b","retired":["0-c"]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if m, _ := parseManifest(content); strings.ContainsAny(m.Generation+m.Writing+strings.Join(m.Retired, ""), "/. \n") {
			t.Errorf("the manifest %+v names something outside its store", m)
		}
		snapshot, err := decode(bytes.NewReader(content))
		if err != nil {
			return
		}
		if report := judge.Assess(snapshot.Observation); report.HasData() {
			if _, err := withRealState(nil).StateJSON(report, snapshot.UpdatePeriod); err != nil {
				t.Errorf("render: %v", err)
			}
		}
		if text, err := encode(snapshot); err == nil {
			if _, err := decode(bytes.NewReader(text)); err != nil {
				t.Errorf("read what was written: %v", err)
			}
		}
	})
}
