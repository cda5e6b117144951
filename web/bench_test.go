package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// BenchmarkPublish measures a crawl's cost to this package: a publication, and the first poll of the state and metrics.
func BenchmarkPublish(b *testing.B) {
	for _, servers := range []int{100, 1000} {
		b.Run(fmt.Sprint(servers, "servers"), func(b *testing.B) {
			s, report := emptySite(b, Options{}), healthtest.Report(time.Now(), healthtest.Large(servers)...)
			b.ReportAllocs()
			for b.Loop() {
				s.Publish(report, everyMinute)
				for _, path := range []string{"/api/v1/state", "/metrics"} {
					r := httptest.NewRequest(http.MethodGet, path, nil)
					r.Header.Set("Accept-Encoding", "gzip")
					s.ServeHTTP(discard{}, r)
				}
			}
		})
	}
}
