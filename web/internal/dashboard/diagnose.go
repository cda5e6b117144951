package dashboard

import (
	"net/http"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// diagnosisParam is the key of a kept diagnosis.
var diagnosisParam = httpx.Param{Name: "diagnosis"}

// maxCandidates is how many peers the page offers for a name that fits several.
const maxCandidates = 50

const addressIgnored = "The address that was pasted was not tried, since only the operator can have an address dialled. " +
	"This is about the addresses that the swarm knows for the peer. To try that one, sign in, or run swarmvitals doctor on it."

func (s *dashboard) routeDiagnoses() {
	s.route("GET /diagnose", s.getDiagnosePage, httpx.Param{Name: "peer"}, diagnosisParam)
	s.route("POST /diagnose", s.postDiagnosePage, httpx.Param{Name: "peer"})
}

// getDiagnosePage fills in the form and shows a kept diagnosis, so that following a link causes no swarm traffic.
func (s *dashboard) getDiagnosePage(v visit) error {
	page := s.keptDiagnosis(v)
	if page.Target = v.param("peer"); page.Refusal != "" {
		return v.render(http.StatusNotFound, v.page.Diagnose(page))
	}
	return v.render(http.StatusOK, v.page.Diagnose(page))
}

// keptDiagnosis is empty unless the page's address names a diagnosis.
func (s *dashboard) keptDiagnosis(v visit) templates.DiagnosisView {
	page := templates.DiagnosisView{Key: v.param("diagnosis")}
	if page.Key == "" {
		return page
	}
	if page.Result = s.Kept(v.r, page.Key); page.Result == nil {
		return templates.DiagnosisView{Refusal: "That diagnosis is no longer kept. One lasts for a week at most, and not beyond a restart of the monitor. Diagnose the peer again."}
	}
	page.Findings = allGrouped(page.Result.Findings)
	return page
}

func (s *dashboard) postDiagnosePage(v visit) error {
	if v.r.ParseForm() != nil {
		return errBadForm
	}
	page := templates.DiagnosisView{Target: strings.TrimSpace(v.r.Form.Get("peer"))}
	target, remark := s.visitorsTarget(page.Target)
	target, candidates, err := s.ResolveTarget(v.r, target)
	var d doctor.Diagnosis
	if err == nil {
		d, page.Key, err = s.Diagnose(v.r, target, remark)
	}
	if err != nil {
		refusal := s.Explain(v.w, v.r, err)
		page.Refusal, page.Candidates, page.AllCandidates = refusal.Detail, candidates[:min(len(candidates), maxCandidates)], len(candidates)
		return v.render(refusal.Status, v.page.Diagnose(page))
	}
	page.Result, page.Findings = &d, allGrouped(d.Findings)
	v.w.Header().Set("Cache-Control", "no-store")
	return v.render(http.StatusOK, v.page.Diagnose(page))
}

// visitorsTarget gives a visitor who pastes an address a check of its peer, and never has the address dialled.
func (s *dashboard) visitorsTarget(pasted string) (target, remark string) {
	id, ok := resolve.PeerID(pasted)
	isAddress := strings.Contains(strings.ToLower(pasted), "/tcp/") || strings.Contains(strings.ToLower(pasted), "/udp/") || strings.Contains(pasted, "/dnsaddr/")
	switch {
	case !ok || (isAddress && s.Operator):
		return pasted, ""
	case isAddress:
		return id, addressIgnored
	default:
		return id, ""
	}
}
