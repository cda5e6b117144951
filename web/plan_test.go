package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/weights"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// crowdedSite has a model of Llama-2-70B's shape. One slow server holds its second half, which the adapter lacks.
func crowdedSite(t *testing.T, opts Options) testSite {
	t.Helper()
	tuned := map[string]any{"adapters": []string{"lab/med-lora"}}
	report := healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 80, Servers: []healthtest.Server{
		{Name: "north", End: 40, Throughput: 1400, Fields: tuned},
		{Name: "east", End: 40, Throughput: 1400, Fields: tuned},
		{Name: "home", Start: 40, End: 80, Throughput: 120},
	}})
	report.Models[0].Shape = &weights.Config{Architecture: "llama", Blocks: 80, Hidden: 8192, Intermediate: 28672, Heads: 64, KeyValueHeads: 8, HeadSize: 128}
	s := emptySite(t, opts)
	s.Publish(report, everyMinute)
	return s
}

func TestPlanIsOnThePageAndInTheAPI(t *testing.T) {
	s := crowdedSite(t, Options{JoinFlags: []string{"--max_disk_space", "99GB"}})
	s.get("/api/v2/plan?model=m").is(200, `"from":{"start":0,"end":40},"to":{"start":40,"end":80},"gain":1280`, "--max_disk_space 99GB")
	s.get("/api/v2/plan").is(200, `"weakest_before":120,"weakest_after":1400`)
	s.get("/api/v2/plan?model=nope").is(404)
	s.get("/models/m").is(200).
		says("plan", "from 120 to 1,400 tokens/s", "0–39 → 40–79", "downloads 68 GB", "--block_indices 40:80").
		says("coverage", "Adapter lab/med-lora Lacks blocks 40–79 2 servers", "The weakest block of m has 120 tokens/s")
	s.get("/api/v2/model?model=m").is(200, `"adapters":[{"name":"lab/med-lora","servers":2,"missing":[{"start":40,"end":80}]`)
	s.get("/search?q=MED-lora").is(200).says("results", "north", "east").says("models", "Lacks blocks 40–79").omits("results", "home")
}

func TestAVolunteerNeedsToKnowOnlyTheGPU(t *testing.T) {
	s := crowdedSite(t, Options{})
	s.get("/models/m").says("command", "--adapters lab/med-lora").omits("command", "block")
	s.get("/models/m?gpu_memory="+url.QueryEscape("23,7 GB")).is(200).says("placement", "46 blocks, now 34–79", "at least 79 GB", "swarmvitals preflight")
	s.get("/models/m?gpu_memory=lots").is(400).says("placement", "a number of GiB")
	s.get("/api/v2/placement?model=m&gpu_memory=23.7").is(200, `"blocks":46,"pinned":false`).lacks("--block_indices", "--num_blocks")
	s.get("/api/v2/placement?model=m&gpu_memory=23.7&quant_type=INT8").is(200, `"blocks":26`, "--quant_type int8")
	for _, bad := range []string{"", "gpu_memory=0.5", "gpu_memory=24576", "gpu_memory=24&quant_type=fp3"} {
		s.get("/api/v2/placement?model=m&" + bad).is(400)
	}
	crawledSite(t, Options{}).get("/api/v2/placement?model=gappy&gpu_memory=24").is(400, "--weights")
}

func TestWhatIfTakesServersToAddAndMove(t *testing.T) {
	s := crowdedSite(t, Options{})
	const route = "/api/v2/what-if?"
	for _, typed := range []string{"north=40:80", " North to 40–79 ", "north 40-79", "north:40:80"} {
		s.get(route+"move="+url.QueryEscape(typed)).is(200, `{"answer":"safe"`, `"weakest":120`, `"weakest":1400`)
	}
	s.get(route+"stop=home&add=40:80@300").is(200, `{"answer":"safe"`, `"weakest":300`)
	s.get(route+"stop=north,east&add=0:40").is(200, `{"answer":"safe"`)
	s.get(route+"all=true").is(200, `{"answer":"unsafe"`, `"held_back":["`+idOf("home")+`"]`, `"],["`)
	for _, bad := range []string{"add=40", "add=80:40", "add=0:81", "move=north", "move=north=0:0", "stop=north&move=north=0:40"} {
		s.get(route + bad).is(400)
	}
	s.get(route + "move=nobody=0:40").is(404)
	s.get("/models/m?stop=home").says("stop-answer", "Not safe to stop.", "It would be safe once another server holds blocks 40–79.")
	s.get("/models/m?move=east%3D40:80").says("stop-answer", "Safe.", "Weakest block 120 tokens/s 1,400 tokens/s")
	s.get("/models/m?all=true").says("stop-answer", "Batch 1", "Batch 2", "Not safe even alone home")
}

func TestCommandsAndSnippetsKeepToWhatAVisitorMaySee(t *testing.T) {
	s := crowdedSite(t, Options{HideAddresses: true, HideNames: true, InitialPeers: []string{"/ip4/203.0.113.1/tcp/31337"}})
	for _, path := range []string{"/api/v2/plan", "/api/v2/client", "/api/v2/placement?blocks=4", "/models/m"} {
		s.get(path).is(200, "INITIAL_PEER_ADDRESS").lacks("203.0.113.1", "north", "--public_name east")
	}
}
