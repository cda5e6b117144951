package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestAModelThatNobodyAnsweredForIsUnknown(t *testing.T) {
	o := healthtest.Observation(time.Now(), healthtest.Model{Prefix: "m", Blocks: 12})
	o.Reading.Models[0].Unanswered = []blocks.Range{{End: 12}}
	s := emptySite(t, Options{})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/").says("models", "Working Unknown").omits("models", "0 of 0")
	s.get("/models/m").
		says("summary", "Servers working – Unknown", "Blocks served – 12 unknown", "Estimated speed – Unknown", "Bottleneck – Unknown").
		says("coverage", "Servers for each block Unknown", "Throughput Unknown").
		lacks("No complete route", "Up to 0", " 0 tokens/s", "is lowest at", "No working server")
}

func TestTheOverviewCountsServersByTheirStanding(t *testing.T) {
	s := emptySite(t, Options{})
	o := healthtest.Tried(healthtest.Observation(time.Now(), apiModels()...), time.Millisecond, map[string]seen.Class{"south": seen.Raised})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/").says("main", "2 servers working", "1 failing", "1 joining", "1 unreachable", "1 offline", "Whole-1.0 Broken", "Working 1 of 3")
	s.get("/search?state=working").says("main", "Servers that are working 2").omits("results", "south")
	s.get("/search?state=failing").says("main", "Servers that are failing 1", "south")
	s.get("/search?state=online").says("main", "Servers that are online 3")
	s.get("/models/lab/whole").says("summary", "Servers working 1 of 3", "1 failing", "Blocks served 12 of 24", "Bottleneck 0 tokens/s")
}

func TestEachDrawingHasALegendOfItsOwnStripes(t *testing.T) {
	s := fullSite(t, Options{})
	gappy := s.get("/models/gappy").says("plot-legend", "Working servers Joining servers No working server").says("lane-legend", "Online Joining Offline Missing blocks")
	gappy.omits("coverage", "Unreachable")
	s.get("/models/lab/whole").says("lane-legend", "Online Unreachable On the fastest route").omits("plot-legend", "No working server")
	s.get("/models/long").says("lane-legend", "Online, capped")
}

func TestAServerIsFoundAsThePagesPrintIt(t *testing.T) {
	s, end := fullSite(t, Options{}), finding.ShortID(idOf("south"))
	for _, text := range []string{"south " + end, "south" + end, "south\n" + end, "“south” (" + end + ")", "south ..." + idOf("south")[46:]} {
		s.get("/search?q="+url.QueryEscape(text)).says("results", "south", "Online")
		s.get("/models/lab/whole?q="+url.QueryEscape(text)).says("servers", "1 of 3", "south")
	}
	s.get("/search?q="+url.QueryEscape("tiny-visitor "+finding.ShortID(idOf("tiny-visitor")))).says("departed", "tiny-visitor")
	for _, text := range []string{"https://lab.example.org/", "HTTP://lab.example.org", "lab.example.org", "https://lab"} {
		s.get("/models/long?q="+url.QueryEscape(text)).says("servers", "1 of 30", "lab.example.org")
	}
}

func TestAPinnedNameThatMayBeHiddenIsNotCalledAbsent(t *testing.T) {
	s := fullSite(t, Options{PublicNameMinBlocks: 10})
	for _, name := range []string{"east", "nobody"} { // the answer must not tell them apart
		s.get("/search?pin="+name).says("pins", name+" Hidden or absent", "10 blocks or more").lacks("Not in the swarm")
	}
	s.get("/search?pin="+idOf("nobody")).says("pins", "Not in the swarm")
	s.get("/search?pin=south&pin="+idOf("south")).says("pins", "Pin name", "Pin ID")
	s.get("/peers/"+idOf("south")).says("hero", "Pin this ID", "Pin this name")
}

func TestABootstrapPeerThatWasNotCheckedIsNotCalledUnreachable(t *testing.T) {
	o := healthtest.Observation(time.Now(), apiModels()...)
	o.Bootstrap = append(o.Bootstrap, seen.Bootstrap{PeerID: idOf("socket"), Errors: healthtest.Spoiled()})
	s := emptySite(t, Options{})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/").says("bootstrap", "Not checked").omits("bootstrap", "Unreachable")
	s.get("/peers/"+idOf("socket")).says("facts", "Not checked")
	s.get("/metrics").lacks(`swarmvitals_bootstrap_online{peer_id="` + idOf("socket"))
}
