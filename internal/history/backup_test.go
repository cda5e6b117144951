package history

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func testBackup(t *testing.T, opts, empty Options) {
	ctx, file := t.Context(), filepath.Join(t.TempDir(), "a copy.db")
	running := lead(t, opts, 4)
	running.AddSample(containerSample("lab", "a", minute(0), 1))
	record(t, running, crawl(0, front, back, spare), crawl(1, front), crawl(2, front))
	must(0, running.UpdateSilences(ctx, func([]byte) ([]byte, error) { return []byte("silences"), nil }))
	copied := must(Backup(ctx, opts, file))
	record(t, running, crawl(3, front, spare))
	if _, err := Backup(ctx, opts, file); err == nil || copied.Events != 3 || !slices.Equal(copied.Swarms, []string{"default"}) {
		t.Errorf("the backup holds %+v, and a second one to its file gave %v", copied, err)
	}

	for _, into := range []Options{empty, {DataDir: filepath.Join(t.TempDir(), "new")}} {
		must(Restore(ctx, into, file))
		h := lead(t, into, 4)
		record(t, h, crawl(9, front, back))
		wantEvents(t, h, "1 server_left, 1 server_left, 1 model_broken, 9 server_joined, 9 model_recovered")
		wantUptime(t, h, subject.Model("llama"), 1, 1)
		if string(must(h.LoadSilences(ctx))) != "silences" || len(labSamples(t, h)) != 1 || !must(h.KnownPeer(ctx, id(spare))).Departed {
			t.Error("the silences, the sample or the departed server are lost")
		}
	}
	if !isSQLite(empty.Location) {
		if _, err := Restore(ctx, empty, file); err == nil {
			t.Error("a backup was restored into a database that holds a history")
		}
	}
}

func TestRestoreKeepsWhatWasThereAndRefusesWhatIsNoBackup(t *testing.T) {
	ctx, opts, folder := t.Context(), Options{DataDir: t.TempDir()}, t.TempDir()
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back), crawl(1, front, back, spare))
	good := filepath.Join(folder, "good")
	must(Backup(ctx, opts, good))
	record(t, h, crawl(2, front, back))
	h.Close()

	whole := must(os.ReadFile(good))
	for name, content := range map[string][]byte{"empty": nil, "text": []byte("not a database, but long enough to have a header"), "cut": whole[:len(whole)/2]} {
		must(0, os.WriteFile(filepath.Join(folder, name), content, 0o600))
		if _, err := Restore(ctx, opts, filepath.Join(folder, name)); err == nil || len(must(os.ReadDir(opts.DataDir))) != 1 {
			t.Errorf("the %s file gave %v, and left %v", name, err, must(os.ReadDir(opts.DataDir)))
		}
	}
	restored := must(Restore(ctx, opts, good))
	wantEvents(t, open(t, opts), "1 server_joined")
	if again := must(Restore(ctx, Options{DataDir: t.TempDir()}, restored.Kept)); again.Events != 2 {
		t.Errorf("the file that was moved aside has %d events", again.Events)
	}
}

func TestAPlainCopyOfTheFileHasTheEvents(t *testing.T) {
	opts, copied := Options{DataDir: t.TempDir()}, Options{DataDir: t.TempDir()}
	record(t, lead(t, opts, 0), crawl(0, front, back), crawl(1, front, back, spare))
	must(0, os.WriteFile(filepath.Join(copied.DataDir, sqliteFile), must(os.ReadFile(filepath.Join(opts.DataDir, sqliteFile))), 0o600))
	wantEvents(t, open(t, copied), "1 server_joined")
}
