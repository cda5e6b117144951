package clearml

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

type metricsReply struct {
	Interval  int64 `json:"computed_interval"`
	Total     series
	Instances map[string]series
}

// epoch is when fake time starts, and a multiple of 40 and of 60.
const epoch = 946684800

// reportThreeBuckets leaves a and b in the first 60 s, nothing in the next, and a alone in the third.
func reportThreeBuckets(c caller) {
	c.report("a", `"requests_num":10,"requests_min":1,"latency_ms":100`)
	c.report("b", `"requests_num":5,"requests_min":4,"latency_ms":50`)
	time.Sleep(30 * time.Second)
	c.report("a", `"requests_num":20,"requests_min":2.333`)
	time.Sleep(90 * time.Second)
	c.report("a", `"requests_num":30,"requests_min":3,"latency_ms":80`)
}

func TestMetricsHistoryFollowsClearMLsRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		reportThreeBuckets(c)
		for _, test := range []struct {
			name, metric string
			from, to     int64
			want         string
		}{
			{"maxima, without empty buckets", "requests", 0, 180, "[0 120] total [25 30] a [20 30] b [5 0]"},
			{"a sum of means, with empty buckets", "requests_min", -1, 180, "[-60 0 60 120] total [0 5.67 0 3] a [0 1.67 0 3] b [0 4 0 0]"},
			{"a mean, where a missing field is 0", "latency_ms", 0, 180, "[0 60 120] total [50 0 80] a [50 0 80] b [50 0 0]"},
			{"a bucket nine tenths covered", "requests", 0, 174, "[0 120] total [25 30] a [20 30] b [5 0]"},
			{"a bucket less covered", "requests", 0, 173, "[0] total [25] a [20] b [5]"},
			{"the first second counts", "requests_min", 30, 60, "[0] total [2.33] a [2.33] b []"},
			{"no samples", "requests_min", 31, 119, "[] total [] a [] b []"},
		} {
			ask := func(instances bool) metricsReply {
				return parse[metricsReply](t, c.must("get_endpoint_metrics_history", fmt.Sprintf(
					`{"endpoint_url":"http://e","from_date":%d,"to_date":%d,"interval":60,"metric_type":%q,"instance_charts":%t}`,
					epoch+test.from, epoch+test.to, test.metric, instances)))
			}
			reply := ask(true)
			var starts []int64
			for _, date := range reply.Total.Dates {
				starts = append(starts, date/1000-epoch)
			}
			got := fmt.Sprint(starts, " total ", reply.Total.Values, " a ", reply.Instances["a"].Values, " b ", reply.Instances["b"].Values)
			if got != test.want {
				t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
			}
			if diff := cmp.Diff(metricsReply{60, reply.Total, map[string]series{}}, ask(false)); diff != "" {
				t.Errorf("%s without instance charts (-want +got):\n%s", test.name, diff)
			}
		}
	})
}

func TestEveryMetricOfTheSDKsReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.must("container_status_report", fmt.Sprintf(sdkReport, "a", "chat"))
		c.must("container_status_report", fmt.Sprintf(sdkReport, "b", "chat"))
		for metric, want := range map[string]float64{
			"requests": 2400, "requests_min": 25, "latency_ms": 12, "cpu_count": 2, "gpu_count": 4, "cpu_util": 31.5, "gpu_util": 70,
			"ram_total": 8, "ram_used": 6, "ram_free": 2, "gpu_ram_total": 16, "gpu_ram_used": 12, "gpu_ram_free": 4, "network_rx": 0.5, "network_tx": 3,
		} {
			got := parse[metricsReply](t, c.must("get_endpoint_metrics_history", fmt.Sprintf(
				`{"endpoint_url":"http://192.0.2.7:8080/serve/chat","from_date":%d,"to_date":%d,"interval":1,"metric_type":%q}`, epoch, epoch+40, metric)))
			if !cmp.Equal(got.Total.Values, []float64{want}) {
				t.Errorf("%s = %v, want [%v]", metric, got.Total.Values, want)
			}
		}
	})
}

func TestTooManyPointsAreRefusedButTheTotalIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		for i := range 30 {
			c.report(fmt.Sprint(i), "")
		}
		query := fmt.Sprintf(`{"endpoint_url":"http://e","from_date":%d,"to_date":%d,"interval":40,"metric_type":"cpu_util"`, epoch, epoch+9000*40)
		c.wantCode("get_endpoint_metrics_history", query+"}", "400/12")
		c.must("get_endpoint_metrics_history", query+`,"instance_charts":false}`)
	})
}

func TestChartsShowOnlyWhatWasReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		reportThreeBuckets(c)
		want := func(want map[sample.Metric]string) {
			t.Helper()
			charts, err := c.service.Charts(t.Context(), lab.Tenant, EndpointID(lab.Tenant, "http://e"), time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			got := map[sample.Metric]string{}
			for _, chart := range charts {
				for _, p := range chart.Points {
					got[chart.Metric] += fmt.Sprintf("%ds=%v ", p.Time.Unix()-epoch, p.Value)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("charts (-want +got):\n%s", diff)
			}
		}
		// The present step waits for b.
		want(map[sample.Metric]string{sample.Requests: "0s=25 ", sample.RequestsMin: "0s=5.67 ", sample.LatencyMS: "0s=75 "})
		c.report("b", `"machine_stats":{"memory_used":2048}`)
		want(map[sample.Metric]string{
			sample.Requests: "0s=25 120s=30 ", sample.RequestsMin: "0s=5.67 120s=3 ", sample.LatencyMS: "0s=75 120s=80 ", sample.RAMUsed: "120s=2 ",
		})
	})
}

// chartOf returns one metric's values in the chart of the endpoint that caller.report uses.
func (c caller) chartOf(metric sample.Metric, span time.Duration, live ...string) string {
	charts, err := c.service.Charts(c.t.Context(), lab.Tenant, EndpointID(lab.Tenant, "http://e"), span, live...)
	if err != nil {
		c.t.Fatal(err)
	}
	var values []float64
	for _, chart := range charts {
		for _, p := range chart.Points {
			if chart.Metric == metric {
				values = append(values, p.Value)
			}
		}
	}
	return fmt.Sprint(values)
}

func TestChartsAddUpAContainersGPUs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.history.AddSample(sample.Sample{ // as the first release stored it
			Time: time.Now(), Tenant: lab.Tenant, Endpoint: EndpointID(lab.Tenant, "http://e"), Container: "a",
			Values: map[sample.Metric]float64{sample.GPUCount: 4, sample.GPURAMTotal: 80, sample.GPURAMUsed: 20, sample.GPURAMFree: 60},
		})
		time.Sleep(time.Minute)
		c.report("a", `"machine_stats":{"gpu_memory_used":[81920,0,0,0],"gpu_memory_free":[0,81920,81920,81920]}`)
		for metric, want := range map[sample.Metric]string{sample.GPURAMTotal: "[320 320]", sample.GPURAMUsed: "[80 80]", sample.GPURAMFree: "[240 240]"} {
			if got := c.chartOf(metric, time.Hour); got != want {
				t.Errorf("%s = %s, want %s", metric, got, want)
			}
		}
	})
}

func TestChartsCountAReplacedContainerOnce(t *testing.T) {
	// Each word is who reports in the next 20 s, and a step has three.
	for name, test := range map[string]struct{ reports, live, want string }{
		"replaced":               {"a a a a b b b b b", "b", "[10 10 10]"},
		"replaced, not expired":  {"a a a a b b b b b", "a b", "[10 10 10]"},
		"replaced just now":      {"a a a a b", "b", "[10 10]"},
		"replaced twice":         {"a a a a b c c c c", "c", "[10 10 10]"},
		"a rolling update":       {"a a a ab ab b b b b", "b", "[10 10 10]"},
		"one of two replaced":    {"ax ax ax ax bx bx bx", "b x", "[20 20 20]"},
		"joined":                 {"a a a a ab ab ab", "a b", "[10 20 20]"},
		"reporting by turns":     {"a b - a b - a b", "a b", "[20 20 20]"},
		"one report each so far": {"a b", "a b", "[20]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCaller(t, Config{})
			for ids := range strings.FieldsSeq(test.reports) {
				for _, id := range strings.Trim(ids, "-") {
					c.report(string(id), `"requests_min":10`)
				}
				time.Sleep(20 * time.Second)
			}
			if got := c.chartOf(sample.RequestsMin, time.Hour, strings.Fields(test.live)...); got != test.want {
				t.Errorf("%s: %s, want %s", name, got, test.want)
			}
		})
	}
}

func TestWithoutHistoryOnlyTheMetricsAreMissing(t *testing.T) {
	c := newCallerWith(t, Config{}, nil)
	c.report("a", "")
	c.must("get_endpoint_details", `{"endpoint_url":"http://e"}`)
	a := c.wantCode("get_endpoint_metrics_history", `{"endpoint_url":"http://e","from_date":0,"to_date":1,"interval":1}`, "501/0")
	if message := a.Meta["result_msg"].(string); !strings.Contains(message, "--history off") {
		t.Errorf("message = %q, want it to name the setting", message)
	}
	if _, err := c.service.Charts(t.Context(), lab.Tenant, "", time.Hour); !errors.Is(err, ErrNoHistory) {
		t.Errorf("Charts() error = %v, want ErrNoHistory", err)
	}
}

func TestChartsGiveTheMeanLoadOfAllProcessors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.report("a", `"machine_stats":{"gpu_usage":[50,70],"cpu_usage":[100]}`)
		c.report("b", `"machine_stats":{"gpu_usage":[10],"cpu_usage":[0,0,0]}`)
		for metric, want := range map[sample.Metric]string{sample.GPUUtil: "[43.33]", sample.CPUUtil: "[25]", sample.GPUCount: "[3]"} {
			if got := c.chartOf(metric, time.Hour, "a", "b"); got != want {
				t.Errorf("%s = %s, want %s", metric, got, want)
			}
		}
	})
}
