package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const (
	findingsPerPage = 500
	maxSkipped      = 200
)

var severityParam = httpx.Param{Name: "severity", OneOf: []string{string(finding.Error), string(finding.Warning), string(finding.Info)}}

func getFindingsPage(v visit) error {
	page := templates.FindingsView{
		Code: finding.Code(strings.ToLower(v.param("code"))), Severity: finding.Severity(strings.ToLower(v.param("severity"))),
	}
	if page.Code != "" && !slices.Contains(finding.Codes(), page.Code) {
		return httpx.Refuse(http.StatusNotFound, "No finding has that code. The page of all findings shows each one's code.")
	}
	var err error
	if page.Paging, err = v.paging(findingsPerPage); err != nil {
		return err
	}
	return v.renderOnce(httpx.Key{Route: "findings page", Query: v.r.URL.Query().Encode()}, func() templ.Component {
		page.Counts = map[finding.Code]int{}
		if page.Code != "" {
			page.Counts[page.Code] = 0
		}
		var selected []finding.Finding
		for _, group := range allGrouped(slices.Collect(v.view.Report.AllFindings())) {
			f := group.Findings[0]
			page.Counts[f.Code] += len(group.Findings)
			if cmp.Or(page.Code, f.Code) == f.Code && cmp.Or(page.Severity, f.Severity) == f.Severity {
				selected = append(selected, group.Findings...)
			}
		}
		page.Groups = allGrouped(pageOf(selected, &page.Paging))
		if page.Paging.Page == 1 && (page.Code == finding.RecordInvalid || page.Code == "" && page.Severity == "") {
			page.Skipped, page.AllSkipped = firstOf(v.view.Report.Skipped, maxSkipped), len(v.view.Report.Skipped)
		}
		return v.page.Findings(page)
	})
}

// groupFindings puts together the findings that call for the same action, the gravest first, and keeps the first few of each.
func groupFindings(findings []finding.Finding, keep int) []templates.FindingGroup {
	findings = slices.Clone(findings)
	finding.Sort(findings)
	var groups []templates.FindingGroup
	index := map[[3]string]int{}
	for _, f := range findings {
		kind := [3]string{string(f.Code), string(f.Severity), f.Advice()}
		if _, seen := index[kind]; !seen {
			index[kind], groups = len(groups), append(groups, templates.FindingGroup{})
		}
		if group := &groups[index[kind]]; len(group.Findings) < keep {
			group.Findings = append(group.Findings, f)
		} else {
			group.More++
		}
	}
	return groups
}

func allGrouped(findings []finding.Finding) []templates.FindingGroup {
	return groupFindings(findings, len(findings))
}
