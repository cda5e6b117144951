// Package metrics answers the scrapes of Prometheus.
package metrics

import (
	"bytes"
	"io"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

const typeMetrics = "text/plain; version=0.0.4; charset=utf-8"

// exporter answers scrapes of one site.
type exporter struct {
	*site.Site
	runtime prometheus.Gatherer
}

// Routes returns the routes that Prometheus scrapes.
func Routes(s *site.Site) []httpx.Route {
	x := &exporter{s, newRuntimeMetrics()}
	return []httpx.Route{{
		Path: "/metrics", Handle: x.getMetrics, AnyParams: true,
		ID: "getMetrics", Summary: "Prometheus metrics",
		ContentType: typeMetrics,
	}, {
		Path: "/api/prometheus", Handle: x.getMetrics, AnyParams: true,
		ID: "getPrometheus", Summary: "The same as /metrics",
		ContentType: typeMetrics,
	}}
}

func newRuntimeMetrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// getMetrics renders the swarm's series once for each view, and the others at each scrape.
func (s *exporter) getMetrics(w http.ResponseWriter, r *http.Request) error {
	families, err := s.runtime.Gather()
	if err != nil {
		return err
	}
	e, out := exposition{}, new(bytes.Buffer)
	for _, family := range families {
		e[family.GetName()] = family
	}
	// The format wants each family in one piece, so the swarms of a list cannot share their rendered text with it.
	for _, listed := range s.Swarms {
		v := listed.View()
		e.merge(crawlSeries(listed, v), listed.Name)
		e.merge(liveSeries(listed, v), listed.Name)
	}
	if v := s.View(); !s.IsList() {
		kept, err := v.Body(httpx.Key{Route: "metrics"}, typeMetrics, func(out io.Writer) error {
			return exposition{}.merge(crawlSeries(s.Site, v), s.Name).write(out)
		})
		if err != nil {
			return err
		}
		out.Write(kept.Content())
		e.merge(liveSeries(s.Site, v), s.Name)
	}
	if err := e.write(out); err != nil {
		return err
	}
	httpx.NewBody(typeMetrics, out.Bytes()).ServeHTTP(w, r)
	return nil
}

// crawlSeries are those that change only with the view.
func crawlSeries(s *site.Site, v *site.View) exposition {
	e := exposition{}
	if !s.NoSwarm {
		e.swarm(v)
	}
	return e
}

// liveSeries are those that can differ at each scrape.
func liveSeries(s *site.Site, v *site.View) exposition {
	e := exposition{}
	e.gauge("info", "The monitor's release, source of data and role.", 1,
		"version", s.Version, "go_version", runtime.Version(), "source", string(v.Status.Source), "role", string(v.Status.Role))
	e.gauge("ready", "Whether there is data recent enough to act on.", oneIf(s.Ready(v)))
	e.gauge("streams", "Open live streams.", float64(s.Streams.Load()))
	e.findings("monitor_findings", "Faults of the monitor's own services.", v.Status.Findings)
	if v.Report.HasData() {
		e.gauge("data_age_seconds", "Time since the last good crawl ended.", time.Since(v.Report.UpdatedAt).Seconds())
	}
	if s.Alerts != nil {
		e.alerts(s.AlertOverview(v.Policy), s.Alerts.Kinds())
	}
	if f := s.FleetView(); f.Report != nil {
		e.fleet(f.Report)
	}
	return e
}
