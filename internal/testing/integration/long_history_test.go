package integration

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// recordFlapping fills a data folder with 29 days in which each server goes down so many times, with its events.
func recordFlapping(b *testing.B, folder string, servers, times int) {
	h := simswarm.Must(history.Open(b.Context(), history.Options{DataDir: folder}))
	defer h.Close()
	h.Lead(0)
	ids := make([]string, servers)
	for i := range ids {
		ids[i] = simswarm.PeerID(fmt.Sprint("flapping-", i)).String()
	}
	step := 29 * 24 * time.Hour / time.Duration(2*times)
	for n := range 2*times + 1 {
		at := time.Now().Add(-time.Duration(2*times+1-n) * step)
		var statuses []subject.Status
		var events []subject.Event
		for i, id := range ids {
			s := subject.Status{Subject: subject.Peer(id), Name: fmt.Sprint("host-", i), State: subject.Up, Blocks: 8}
			e := subject.Event{Time: at, Kind: swarm.EventServerRecovered, Subject: s.Subject, Model: "chain", Member: id, Name: s.Name}
			if n%2 == 1 {
				s.State, s.Blocks, s.Cause = subject.Down, 0, subject.Cause{Code: "port_closed", Text: "The connection was refused."}
				e.Kind, e.Cause = swarm.EventServerUnreachable, s.Cause
			}
			statuses, events = append(statuses, s), append(events, e)
		}
		h.Observe(subject.Lists{
			Source: subject.Swarm, At: at, LongestGap: 2 * step, Statuses: statuses,
			Compare: func(before subject.Baseline) subject.Changes {
				return subject.Changes{Events: events, Baseline: before}
			},
		})
		if n%10 == 0 || n == 2*times {
			simswarm.Must(0, h.Flush(b.Context()))
		}
	}
}

// BenchmarkLongHistory measures serve's pages and CSV file over 145,000 outages of 200 servers.
func BenchmarkLongHistory(b *testing.B) {
	const servers, times, visits = 200, 725, 5
	folder := b.TempDir()
	recordFlapping(b, folder, servers, times)
	_, w := startChain(b, 2, "--data-dir", folder, "--update-period", "1h")
	cpu := func() float64 { return w.metrics(b)["process_cpu_seconds_total"] }
	for before := -1.0; cpu()-before > 0.03; { // the start checks the whole file
		before = cpu()
		time.Sleep(3 * time.Second)
	}

	figures := map[string]float64{}
	for name, path := range map[string]string{"outages": "/outages?until=%dm", "report": "/report?until=%dm", "day": "/outages?since=25h&until=%dm"} {
		before := cpu()
		for n := range visits {
			w.mustRead(b, fmt.Sprintf(path, n+1)) // no two are the same, so none is kept
		}
		figures[name+"-cpu-s"] = (cpu() - before) / visits
	}
	before, resident := cpu(), w.metrics(b)["process_resident_memory_bytes"]/1e6
	if rows := bytes.Count(w.mustRead(b, "/api/v2/outages?kind=peer&format=csv"), []byte("\n")) - 1; rows != servers*times {
		b.Fatalf("the file has %d outages", rows)
	}
	figures["csv-cpu-s"], figures["csv-more-MB"] = cpu()-before, w.peakMegabytes(b)-resident
	reportFigures(b, figures)
}
