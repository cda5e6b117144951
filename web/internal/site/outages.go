package site

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/periodreport"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// TypeCSV is the content type of format=csv.
const TypeCSV = "text/csv; charset=utf-8"

var formatParam = httpx.Param{Name: "format", Doc: "JSON by default, or CSV for a spreadsheet.", OneOf: []string{"json", "csv"}}

// OutageParams are what OutageFilter reads, and the format.
var OutageParams = slices.Concat(SubjectParams, PeriodParams, []httpx.Param{
	{Name: "kind", Doc: "Kinds of subject, separated by commas: model, bootstrap, backend, endpoint or peer. All by default.", Repeats: true},
	limitParam, cursorParam, formatParam,
})

// ReportParams are those of the report for a period.
var ReportParams = slices.Concat(PeriodParams, ServersParams, []httpx.Param{formatParam})

// AskedFormat returns "json", "csv" or nothing.
func AskedFormat(r *http.Request) string { return strings.ToLower(httpx.Query(r, "format")) }

// OutageFilter reads OutageParams. Its Kinds are empty unless the request has some. Its errors are problems.
func (s *Site) OutageFilter(r *http.Request) (f history.OutageFilter, err error) {
	for _, typed := range httpx.SplitList(r.URL.Query()["kind"]) {
		kind := subject.Kind(strings.ToLower(typed))
		if !slices.Contains(periodreport.Kinds, kind) {
			return f, httpx.Refuse(http.StatusBadRequest, "There is no kind of subject %.64q. The kinds are %v.", typed, periodreport.Kinds)
		}
		if !slices.Contains(f.Kinds, kind) {
			f.Kinds = append(f.Kinds, kind)
		}
	}
	if f.Limit, err = httpx.QueryInt(r, "limit", 1, history.MaxLimit, 0); err != nil {
		return f, err
	}
	if f.Period, err = s.AskedPeriod(r, ""); err != nil {
		return f, err
	}
	f.Cursor = httpx.Query(r, "cursor")
	if f.Subjects, err = s.askedSubjects(r); err != nil || len(f.Subjects) == 0 {
		return f, err
	}
	asked := f.Subjects[0]
	if len(f.Kinds) > 0 && !slices.Contains(f.Kinds, asked.Kind) {
		return f, httpx.Refuse(http.StatusBadRequest, "The filters exclude each other. The subject is a %s, which is not among the kinds.", asked.Kind)
	}
	return f, nil
}

// OutageList is one page of outages, redacted.
type OutageList struct {
	Outages []periodreport.Outage
	Total   int
	Next    string
}

// Outages returns those that a filter selects, of all kinds if it names none. Its errors are problems.
func (s *Site) Outages(r *http.Request, f history.OutageFilter) (OutageList, error) {
	if len(f.Kinds) == 0 {
		f.Kinds = periodreport.Kinds
	}
	page, err := s.History.Outages(r.Context(), f)
	return OutageList{periodreport.Outages(s.View().OnPages().Policy, page.Outages), page.Total, page.Next}, HistoryProblem(err)
}

// ServeOutagesCSV answers with a file of the outages that a filter selects: all of them, unless it has a Limit.
func (s *Site) ServeOutagesCSV(w http.ResponseWriter, r *http.Request, f history.OutageFilter) error {
	const name = "outages.csv"
	if f.Limit > 0 || r.Method == http.MethodHead {
		list, err := s.Outages(r, f)
		if err == nil {
			serveCSV(w, r, name, periodreport.OutagesCSV(list.Outages, true))
		}
		return err
	}
	if len(f.Kinds) == 0 {
		f.Kinds = periodreport.Kinds
	}
	policy, begun := s.View().OnPages().Policy, false
	err := s.History.EachOutage(r.Context(), f, func(some []history.Outage) error {
		if !begun {
			offerFile(w, name)
			w.Header().Set("Content-Type", TypeCSV)
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(httpx.WriteTimeout)) // a writer without deadlines needs none renewed
		_, err := w.Write(periodreport.OutagesCSV(periodreport.Outages(policy, some), !begun))
		begun = true
		return err
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // so that a file which is cut short does not pass for a whole one
	}
	return HistoryProblem(err)
}

// PeriodReport returns the report for the period that the request names, or else the last 30 days. Its errors are problems.
func (s *Site) PeriodReport(r *http.Request) (*periodreport.PeriodReport, error) {
	period, err := s.AskedPeriod(r, history.Month)
	if err != nil {
		return nil, err
	}
	only, err := s.askedSubjects(r)
	if err != nil {
		return nil, err
	}
	report, err := periodreport.Read(r.Context(), s.History, period, only, s.View().OnPages().Policy)
	return report, HistoryProblem(err)
}

// ServeReportCSV answers with a file of a report.
func ServeReportCSV(w http.ResponseWriter, r *http.Request, report *periodreport.PeriodReport) {
	serveCSV(w, r, "report"+report.Since.Format("-2006-01-02")+report.Until.Format("-to-2006-01-02")+".csv", report.CSV())
}

func serveCSV(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	offerFile(w, name)
	httpx.NewBody(TypeCSV, content).ServeHTTP(w, r)
}

// offerFile makes the reply a download. The name must need no escaping.
func offerFile(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}
