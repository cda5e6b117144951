package web

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func readMixed(t *testing.T, name string, into any) []byte {
	t.Helper()
	content, err := os.ReadFile("../testdata/recorded/mixed/" + name)
	if err == nil && into != nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// mixedAsRecorded assesses the mixed scenario's records, given the models, connections and failed probes
// that the Python monitor saw. That leaves none of the deliberate differences in crawling.
func mixedAsRecorded(t *testing.T) *judge.Report {
	var scenario struct {
		Records []struct {
			Keys          []string
			Subkey, Value string
		}
	}
	var state struct {
		Models []struct {
			seen.ModelSpec
			DHTPrefix string `json:"dht_prefix"`
			Official  bool
			Rows      []struct {
				ID   string          `json:"peer_id"`
				Info json.RawMessage `json:"peer_ip_info"`
			} `json:"server_rows"`
		} `json:"model_reports"`
		Issues []struct {
			PeerID string `json:"peer_id"`
			Err    string
		} `json:"reachability_issues"`
		Duration float64 `json:"update_duration"`
	}
	readMixed(t, "scenario.json", &scenario)
	readMixed(t, "state.json", &state)
	failed := map[string]seen.Errors{}
	for _, issue := range state.Issues {
		failed[issue.PeerID] = seen.Errors{{Stage: seen.Connecting, Class: seen.BrokenOff, Detail: issue.Err}}
	}
	reading := &seen.Reading{Time: time.Now(), Cost: seen.Cost{Duration: time.Duration(state.Duration * 1e9)}}
	peers := map[string]seen.PeerReading{}
	for _, m := range state.Models {
		m.Prefix = m.DHTPrefix
		model := seen.ModelReading{ModelSpec: m.ModelSpec, Official: m.Official}
		for _, record := range scenario.Records {
			value, _ := hex.DecodeString(record.Value)
			for block := range m.NumBlocks {
				if slices.Contains(record.Keys, fmt.Sprint(m.Prefix, ".", block)) {
					model.Records = append(model.Records, seen.Record{Subkey: record.Subkey, Range: blocks.Range{Start: block, End: block + 1}, Value: value})
				}
			}
		}
		slices.SortStableFunc(model.Records, func(a, b seen.Record) int {
			return strings.Compare(fmt.Sprintf("%s%4d", a.Subkey, a.Start), fmt.Sprintf("%s%4d", b.Subkey, b.Start))
		})
		reading.Models = append(reading.Models, model)
		for _, row := range m.Rows {
			var connection struct{ Multiaddrs []string }
			_ = json.Unmarshal(row.Info, &connection) // or "unknown"
			check := &seen.Probe{Answered: failed[row.ID] == nil, Errors: failed[row.ID]}
			peers[row.ID] = seen.PeerReading{ID: row.ID, Connected: connection.Multiaddrs, Probe: check, Failures: 2 * len(failed[row.ID])}
		}
	}
	reading.Peers = slices.Collect(maps.Values(peers))
	dead := idOf("dead-bootstrap")
	return judge.Assess(&seen.Observation{
		Time: reading.Time, Reading: reading,
		Bootstrap: []seen.Bootstrap{{PeerID: idOf("bootstrap"), Answered: true}, {PeerID: dead, Errors: failed[dead]}},
	})
}

// jsonTokens keeps the order of keys and the spelling of numbers, and drops the named members.
func jsonTokens(t *testing.T, content []byte, without ...string) []json.Token {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	var tokens []json.Token
	for {
		token, err := decoder.Token()
		if name, _ := token.(string); slices.Contains(without, name) {
			_, err = decoder.Token()
		} else if name == "pings_to_me" || name == "next_pings" { // whose keys have no set order
			var byPeer any
			err = decoder.Decode(&byPeer)
			tokens = append(tokens, name, byPeer)
		} else {
			tokens = append(tokens, token)
		}
		if errors.Is(err, io.EOF) {
			return tokens
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func TestStateHasThePythonMonitorsNamesTypesAndOrder(t *testing.T) {
	s := emptySite(t, Options{})
	s.Publish(mixedAsRecorded(t), everyMinute)
	got := s.get("/api/v1/state").is(200, `"stale":false`).header("Content-Type", "application/json")
	// An err is a sentence of our own, in the place of a raw error.
	anyErr := func(state []byte) []byte {
		return regexp.MustCompile(`"err": ?"[^"]+"`).ReplaceAllLiteral(state, []byte(`"err":"text"`))
	}
	want := jsonTokens(t, anyErr(readMixed(t, "state.json", nil)), "last_updated", "update_duration")
	if diff := cmp.Diff(want, jsonTokens(t, anyErr(got.Body.Bytes()), "last_updated", "update_duration", "code", "stale")); diff != "" {
		t.Errorf("state (-recorded +ours):\n%s", diff)
	}
}

func TestStateDoesNotDependOnTrials(t *testing.T) {
	now := time.Now()
	untried, err := StateJSON(healthtest.Report(now, apiModels()...), time.Minute)
	if err != nil || !bytes.Contains(untried, []byte(`"state":"healthy"`)) {
		t.Fatalf("the state without trials is %s, %v", untried, err)
	}
	for _, faults := range []map[string]seen.Class{nil, {"south": seen.Raised}} {
		report := judge.Assess(healthtest.Tried(healthtest.Observation(now, apiModels()...), time.Millisecond, faults))
		if state, _ := StateJSON(report, time.Minute); !bytes.Equal(state, untried) {
			t.Errorf("with the verdict %s the state is\n%s, want\n%s", report.Models[0].Verdict, state, untried)
		}
	}
}

func TestAVisitorsStateLosesOnlyAddressesAndLocations(t *testing.T) {
	s := crawledSite(t, Options{Token: token, HideAddresses: true, GeoIP: writeGeoIP(t)})
	whole := s.get("/api/v1/state", withToken...).is(200, "Oslo", northsAddress, "TCP port 31330").Body.String()
	whole = regexp.MustCompile(`"peer_ip_info":\{.*?\]\}`).ReplaceAllLiteralString(whole, `"peer_ip_info":"unknown"`)
	if diff := cmp.Diff(strings.ReplaceAll(whole, "TCP port 31330", "its port"), s.get("/api/v1/state").is(200).Body.String()); diff != "" {
		t.Errorf("state (-the operator's +a visitor's):\n%s", diff)
	}
}

func samples(text string) map[string]string {
	values := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^([^#].*) (\S+)$`).FindAllStringSubmatch(text, -1) {
		values[match[1]] = match[2]
	}
	return values
}

func TestMetricsHaveThePythonMonitorsSeries(t *testing.T) {
	s := emptySite(t, Options{})
	s.Publish(mixedAsRecorded(t), everyMinute)
	for _, path := range []string{"/metrics", "/api/prometheus"} {
		got := samples(s.get(path).is(200).Body.String())
		maps.DeleteFunc(got, func(series, _ string) bool {
			return regexp.MustCompile(`^(swarmvitals|go|process)_`).MatchString(series)
		})
		want := samples(string(readMixed(t, "metrics.txt", nil)))
		for series, recorded := range want {
			_, decimals, _ := strings.Cut(recorded, ".")
			if value, err := strconv.ParseFloat(got[series], 64); err == nil {
				got[series] = strconv.FormatFloat(value, 'f', len(decimals), 64)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
			t.Errorf("%s (-recorded +ours):\n%s", path, diff)
		}
	}
}

func TestOwnMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := emptySite(t, Options{})
		status := monitor.Status{Role: monitor.Isolated, Findings: []finding.Finding{finding.New(finding.StoreFailing, finding.Facts{})}}
		s.Publish(healthtest.Report(time.Now(), apiModels()...), status)
		s.get("/metrics").is(200, "swarmvitals_data_age_seconds 0\n")
		time.Sleep(42 * time.Second)
		s.get("/metrics").is(200,
			"swarmvitals_data_age_seconds 42\n", "swarmvitals_crawl_duration_seconds 0.25\n", `role="isolated"`, "\ngo_goroutines ",
			`swarmvitals_model_whole{model="lab/whole"} 1`, `swarmvitals_model_whole{model="gappy"} 0`,
			`swarmvitals_model_missing_blocks{model="gappy"} 6`, `swarmvitals_model_single_server_blocks{model="lab/whole"} 24`,
			`swarmvitals_model_bottleneck_tokens_per_second{model="lab/whole"} 50`, `swarmvitals_peers{state="online"} 3`,
			`swarmvitals_peer_online{peer_id="`+idOf("gone")+`",name="gone"} 0`,
			`swarmvitals_findings{code="port_closed",severity="error"} 1`,
			`swarmvitals_monitor_findings{code="store_failing",severity="warning"} 1`)
	})
}

// maxVersionSeries is how many versions the metrics name.
const maxVersionSeries = 50

// hostileReport has the worst names and numbers that a valid record can hold.
func hostileReport() *judge.Report {
	m := healthtest.Model{Prefix: `"\<&>{}`, Blocks: 12, Official: true}
	for i := range 2 * maxVersionSeries {
		m.Servers = append(m.Servers, healthtest.Server{Name: strconv.Itoa(i), End: 12, Throughput: math.MaxFloat64, Fields: map[string]any{
			"public_name": "\"} 1\n# \\ \x00\xff<b>", "version": fmt.Sprint("\"\n", i, strings.Repeat("é", 1000)),
			"next_pings": map[string]any{idOf("0"): math.MaxFloat64, "\n": math.Inf(1), idOf("1"): 0.0},
		}})
	}
	return healthtest.Report(time.Now(), m)
}

func TestMetricsStayValidAndBounded(t *testing.T) {
	s := emptySite(t, Options{})
	s.Publish(hostileReport(), everyMinute)
	got := s.get("/metrics").is(200, `server_version{version_number="other"} 50`).lacks("NaN", strings.Repeat("é", 65))
	if n := strings.Count(got.Body.String(), "\nserver_version{"); n != maxVersionSeries+1 {
		t.Errorf("%d version series, want %d", n, maxVersionSeries+1)
	}
	if problems, err := promlint.New(got.Body).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestNoDataIsNotAnEmptySwarm(t *testing.T) {
	s := emptySite(t, Options{})
	neverRead := healthtest.Observation(time.Now())
	neverRead.Reading = nil
	for cause, report := range map[string]*judge.Report{
		"first crawl": nil, "No node of the swarm answered": judge.Assess(healthtest.Failed(time.Now(), neverRead)),
	} {
		s.Publish(report, everyMinute)
		s.get("/api/v1/state").is(503, `{"error":`, cause).header("Retry-After", "5")
		for _, path := range []string{"/readyz", "/api/v2/model?model=m", "/api/v2/placement?model=m&blocks=1", "/api/v2/peers/" + idOf("north")} {
			s.get(path).is(503, cause)
		}
		s.get("/healthz").is(200)
		s.get("/api/v2/swarm").is(200, `"ready":false`, `"updated_at":null`)
		s.get("/metrics").is(200, "swarmvitals_ready 0").lacks("servers_num", "update_duration", "data_age", "swarmvitals_peers")
		s.get("/badge.svg?model=m").is(200, ">unknown<")
		if _, err := StateJSON(report, time.Minute); err == nil {
			t.Error("StateJSON gave a body without data")
		}
	}
}

func TestFailedCrawlServesTheLastGoodData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := emptySite(t, Options{})
		good := tried(time.Now())
		time.Sleep(time.Minute)
		s.Publish(judge.Assess(healthtest.Failed(time.Now(), good)), everyMinute)
		s.get("/api/v1/state").is(200,
			`"bootstrap_states":["unreachable"]`, `"state":"healthy"`, `"code":"bootstrap_down"`, `"last_updated":946684800.0,`,
			`"stale":true,"stale_reason":"No node of the swarm answered."`)
		s.get("/readyz").is(200)
		s.get("/metrics").is(200, "swarmvitals_stale 1", "n_blocks{")
		s.get("/badge.svg?model=lab/whole").is(200, ">healthy (stale)<").lacks("#1a7f37")
	})
}

func TestDataExpiresWithoutAPublication(t *testing.T) {
	for period, limit := range map[time.Duration]time.Duration{time.Second: 5 * time.Minute, 10 * time.Minute: 50 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s, report := emptySite(t, Options{}), healthtest.Report(time.Now(), apiModels()...)
			s.Publish(report, monitor.Status{UpdatePeriod: period})
			time.Sleep(limit)
			s.get("/api/v1/state").is(200, `"stale":false`)
			time.Sleep(time.Second)
			s.get("/api/v1/state").is(503, "too old")
			s.get("/readyz").is(503)
			s.get("/api/v2/placement?model=gappy&blocks=1").is(503)
			s.get("/api/v2/model?model=gappy").is(200, `"stale":true`)
			s.get("/metrics").is(200, "swarmvitals_stale 1", "swarmvitals_data_age_seconds").lacks(`model="`, "peer_online")
			if report.Stale() {
				t.Error("the published report was changed")
			}

			s.Publish(report, monitor.Status{UpdatePeriod: period})
			s.get("/api/v1/state").is(503)
			s.Publish(healthtest.Report(time.Now(), apiModels()...), monitor.Status{UpdatePeriod: period})
			s.get("/api/v1/state").is(200)
		})
	}
}

func TestReplayIsLabelledAndGivesTheSameBytesAtAnyAge(t *testing.T) {
	for _, hide := range []bool{false, true} {
		s, report := emptySite(t, Options{HideAddresses: hide}), judge.Assess(tried(time.Unix(1e9, 0)))
		s.Publish(report, monitor.Status{Source: monitor.Replay, UpdatePeriod: time.Minute})
		got := s.get("/api/v1/state").is(200).header("Swarmvitals-Source", "replay")
		if want, err := StateJSON(redact.Policy{HideAddresses: hide}.Report(report), time.Minute); err != nil || got.Body.String() != string(want) {
			t.Errorf("StateJSON = %s, %v\nserved      %s", want, err, got.Body)
		}
		s.get("/api/v2/swarm").is(200, `"source":"replay"`)
		s.get("/badge.svg").is(200, "1 of 1 usable (replay)")
	}
}

func TestIsReachable(t *testing.T) {
	s := emptySite(t, Options{Checker: &scriptedChecker{}, HideAddresses: true, Token: token})
	const route = "/api/v1/is_reachable/"
	s.get(route+idOf("north")).is(200, `{"success":true,"message":null,"your_ip":"192.0.2.1"}`).header("Cache-Control", "no-store")
	s.get(route+idOf("gone")).is(200, `{"success":false,"message":"The connection was refused: nothing listens on its port.","your_ip":"192.0.2.1"}`)
	s.get(route+idOf("gone"), withToken...).is(200, `"success":false`, "TCP port 31330")
	s.get(route+idOf("unlucky")).is(503, `"error"`, "out of sockets").lacks("success")
	s.get(route+"nonsense").is(400, `"error"`, "not a peer ID")
	s.ask(http.MethodPost, route+idOf("north"), "").is(405, `"error"`)
	emptySite(t, Options{}).get(route+idOf("north")).is(503, "cannot check peers")
}

func TestIsReachableAnswersBeforePetalsStopsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := emptySite(t, Options{Checker: &scriptedChecker{takes: time.Minute}}), time.Now()
		s.get("/api/v1/is_reachable/"+idOf("north")).is(503, "in time")
		if took := time.Since(start); took >= 9*time.Second {
			t.Errorf("the answer took %v", took)
		}
		time.Sleep(time.Minute)
	})
}
