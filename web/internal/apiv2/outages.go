package apiv2

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/periodreport"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) outageRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/outages", Handle: s.getOutages, Absent: s.NeedsHistory(),
		ID: "getOutages", Summary: "The outages that overlap a period, each with its cause and what ended it",
		Params: site.OutageParams, Reply: outagesReply{}, ContentType: site.TypeCSV, Refusals: []int{400, 404, 503},
	}, {
		Path: "/api/v2/report", Handle: s.getReport, Absent: s.NeedsHistory(),
		ID: "getReport", Summary: "Uptime, outages, speed and block-hours over a period, the last 30 days by default",
		Params: site.ReportParams, Reply: reportReply{}, ContentType: site.TypeCSV, Refusals: []int{400, 404, 503},
	}}
}

type outagesReply struct {
	Outages []periodreport.Outage `json:"outages" doc:"From the one that began last. Each is given whole, even if it reaches beyond the period."`
	Total   int                   `json:"total" doc:"The number on all pages."`
	Next    *string               `json:"next" doc:"The cursor of the following page; null on the last."`
	Source  monitor.Source        `json:"source" enum:"live,demo,replay"`
}

func (s *api) getOutages(w http.ResponseWriter, r *http.Request) error {
	filter, err := s.OutageFilter(r)
	if err != nil {
		return err
	}
	if site.AskedFormat(r) == "csv" {
		return s.ServeOutagesCSV(w, r, filter)
	}
	list, err := s.Outages(r, filter)
	if err != nil {
		return err
	}
	return httpx.ServeJSON(w, r, outagesReply{list.Outages, list.Total, cursorOrNull(list.Next), s.View().Status.Source})
}

type reportReply struct {
	periodreport.PeriodReport
	Source monitor.Source `json:"source" enum:"live,demo,replay"`
}

func (s *api) getReport(w http.ResponseWriter, r *http.Request) error {
	report, err := s.PeriodReport(r)
	if err != nil {
		return err
	}
	if site.AskedFormat(r) == "csv" {
		site.ServeReportCSV(w, r, report)
		return nil
	}
	return httpx.ServeJSON(w, r, reportReply{*report, s.View().Status.Source})
}
