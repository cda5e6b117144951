package fleet

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

func TestAReplacedContainerCountsOnceBeforeItExpires(t *testing.T) {
	// Each word is who reports in the next 30 s.
	for reports, want := range map[string]string{
		"a a b b b": "b", "a a ab ab b b": "b", "a a ab ab ab": "ab", "a - - - - - - - - - ab": "ab", "ax ax b b b": "xb", "ax ax bx bx bx": "bx",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, Config{Serving: twoTenants}, Options{})
			for ids := range strings.FieldsSeq(reports) {
				for _, id := range strings.Trim(ids, "-") {
					f.must("open", "container_status_report", string(id), atE+`"requests_min":10,`)
				}
				time.Sleep(30 * time.Second)
			}
			e := f.Report().Endpoints[0]
			rate := e.Now(Chart{Metric: sample.RequestsMin}, nil)
			if len(e.Instances) != len(want) || !strings.Contains(want, e.Replica) || *rate != float64(10*len(want)) {
				t.Errorf("after %q, the rate is %v, of %+v", reports, *rate, e.Instances)
			}
		})
	}
}

func TestAnEndpointsAlertIsAboutThatEndpoint(t *testing.T) {
	r := &Report{ContainersKnown: true, Down: []Endpoint{{ID: "latest", Name: "Chat"}, {ID: "earlier", Name: "chat"}}}
	all := conditions(r, subject.Query{Names: map[subject.AlertKind][]string{EndpointDown: {"chat"}}}).List
	if len(all) != 1 || all[0].Subject != subject.Endpoint("latest") {
		t.Errorf("the conditions are %+v", all)
	}
}
