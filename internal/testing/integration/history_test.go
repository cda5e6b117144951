//go:build integration && linux

package integration

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// loggedSite finds the monitor's own URL in its log.
var loggedSite = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

type loggedEvent struct {
	ID                         int64
	Time, Kind, Model, Summary string
	PeerID                     string `json:"peer_id"`
}

// historyPage returns the body at a URL, or "" unless the reply is 200 and whole.
func historyPage(url string) string {
	reply, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// eventLog returns all events, the oldest first, and whether the monitor gave them.
func eventLog(site string) (all []loggedEvent, ok bool) {
	for cursor := ""; ; {
		var page struct {
			Events []loggedEvent
			Next   string
		}
		if json.Unmarshal([]byte(historyPage(site+"/api/v2/events?limit=500&cursor="+cursor)), &page) != nil {
			return nil, false
		}
		if all, cursor = append(all, page.Events...), page.Next; cursor == "" {
			slices.Reverse(all)
			return all, true
		}
	}
}

// twoHalves is a swarm in which a steady server has the first half of a model, and others can take the second.
type twoHalves struct {
	*simswarm.Swarm
	others []*simswarm.Node
}

func startTwoHalves(t *testing.T, others int) twoHalves {
	s := twoHalves{Swarm: simswarm.Must(simswarm.Start(simswarm.Options{}))}
	t.Cleanup(s.Close)
	steady := simswarm.Must(s.Add("steady", simswarm.NodeOptions{}))
	for i := range others {
		s.others = append(s.others, simswarm.Must(s.Add(fmt.Sprint("other-", i), simswarm.NodeOptions{})))
	}
	s.Announce(steady, "llama", 0, 1, simswarm.Info{State: simswarm.Online, Throughput: 100})
	s.set(0, simswarm.Online)
	return s
}

func (s twoHalves) set(other int, state simswarm.State) {
	s.Announce(s.others[other], "llama", 1, 2, simswarm.Info{State: state, Throughput: 100})
}

func (s twoHalves) serveArgs(more ...string) []string {
	return append([]string{"serve", "--initial-peers", s.Bootstrap().Multiaddr(), "--model", "llama:2", "--update-period", "100ms"}, more...)
}

func TestIntegrationHistorySurvivesFiftyKills(t *testing.T) {
	swarm, folder := startTwoHalves(t, 2), t.TempDir()
	args := swarm.serveArgs("--data-dir", folder)
	var churn sync.WaitGroup
	t.Cleanup(churn.Wait)
	churn.Go(func() {
		random := rand.New(rand.NewPCG(1, 1))
		for ticks := time.Tick(25 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			swarm.set(random.IntN(2), []simswarm.State{simswarm.Offline, simswarm.Online}[random.IntN(2)])
		}
	})

	var returned []loggedEvent
	look := func(site string) bool {
		events, ok := eventLog(site)
		if ok && (len(events) < len(returned) || !slices.Equal(events[:len(returned)], returned)) {
			t.Fatalf("the API had returned\n%v\nand now returns\n%v", returned, events)
		} else if ok {
			returned = events
		}
		return ok
	}
	random := rand.New(rand.NewPCG(2, 2))
	for kill := range 50 {
		// Over so many starts, another test could take a port that was chosen beforehand.
		monitor := testenv.Start(t, testenv.Command(t, append(args, "--listen", "127.0.0.1:0")...))
		site := func() string { return loggedSite.FindString(monitor.Output()) }
		// One kill in five, the very first among them, can fall in the start. The others fall among writes.
		if before := len(returned); kill%5 != 0 {
			testenv.WaitFor(t, "a new event", func() bool { return look(site()) && len(returned) > before })
		}
		killed := make(chan struct{})
		time.AfterFunc(time.Duration(random.Int64N(int64(200*time.Millisecond))), func() { monitor.Kill(); close(killed) })
		testenv.WaitFor(t, "the kill", func() bool {
			look(site())
			select {
			case <-killed:
				return true
			default:
				return false
			}
		})
	}
	monitor, site := testenv.Serve(t, args...)
	testenv.WaitFor(t, "the events", func() bool { return look(site) })
	monitor.Kill()

	// Each subject has two states, so a change that was lost or repeated shows as one kind twice in a row.
	last := map[string]string{}
	for i, e := range returned {
		subject, _, _ := strings.Cut(e.Kind, "_")
		if subject == "server" {
			subject = e.PeerID
		}
		if e.ID != int64(i+1) || last[subject] == e.Kind || subject == simswarm.PeerID("steady").String() {
			t.Errorf("event %d is %+v, after a %s", i+1, e, last[subject])
		}
		last[subject] = e.Kind
	}
	db := simswarm.Must(sql.Open("sqlite", filepath.Join(folder, "history.db")))
	defer db.Close()
	var verdict string
	if err := db.QueryRow("PRAGMA integrity_check").Scan(&verdict); err != nil || verdict != "ok" {
		t.Errorf("SQLite's check of the file says %q, %v", verdict, err)
	}
	t.Logf("%d events outlived the kills", len(returned))
}

func TestIntegrationDashboardOutlivesADiskThatTakesNoWrites(t *testing.T) {
	swarm := startTwoHalves(t, 1)
	monitor, site := testenv.Serve(t, swarm.serveArgs()...)
	// Unlike filling a file system, this needs no privileges.
	limitFiles := func(size uint64) {
		if err := unix.Prlimit(monitor.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	outliveHistory(t, swarm, site, func() { limitFiles(0) }, func() { limitFiles(unix.RLIM_INFINITY) })
}

func TestIntegrationDashboardOutlivesPostgres(t *testing.T) {
	swarm, postgres := startTwoHalves(t, 1), testenv.StartPostgres(t)
	monitor, site := testenv.Serve(t, swarm.serveArgs("--history", postgres.URL)...)
	shown := outliveHistory(t, swarm, site, postgres.Stop, postgres.Start)
	if strings.Contains(shown+monitor.Output(), testenv.PostgresPassword) {
		t.Errorf("the password is in a page or in the log:\n%s", monitor.Output())
	}
}

// outliveHistory breaks the model while the database fails, and returns what the monitor showed meanwhile.
func outliveHistory(t *testing.T, swarm twoHalves, site string, fail, mend func()) (shown string) {
	t.Helper()
	await := func(path, text string) {
		t.Helper()
		testenv.WaitFor(t, text+" at "+path, func() bool { return strings.Contains(historyPage(site+path), text) })
	}
	await("/api/v2/history?model=llama", `"ratio":1`)

	fail()
	await("/api/v2/swarm", "history_failing")
	await("/", "The history database")
	swarm.set(0, simswarm.Offline)
	await("/api/v1/state", `"state":"broken"`)
	for _, path := range []string{"/", "/models/llama", "/peers/" + simswarm.PeerID("steady").String(), "/api/v2/swarm", "/metrics", "/readyz"} {
		page := historyPage(site + path)
		if shown += page; page == "" {
			t.Errorf("%s does not work without the history", path)
		}
	}
	swarm.set(0, simswarm.Online)
	await("/api/v1/state", `"state":"healthy"`)

	mend()
	await("/api/v2/events", "model_recovered")
	testenv.WaitFor(t, "the finding to go", func() bool {
		page := historyPage(site + "/api/v2/swarm")
		return page != "" && !strings.Contains(page, "history_failing")
	})
	events, _ := eventLog(site)
	var kinds []string
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	if want := []string{"server_left", "model_broken", "server_joined", "model_recovered"}; !slices.Equal(kinds, want) || events[1].PeerID != swarm.others[0].ID().String() {
		t.Errorf("events = %+v, want %v, with the departure named", events, want)
	}
	return shown
}
