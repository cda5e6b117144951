package site

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// The limits of the diagnoses that are kept for their links. They are in memory only.
const (
	maxKept      = 1000
	maxKeptSteps = 100
	keptFor      = 7 * 24 * time.Hour
)

type keptDiagnoses = lru.Cache[string, doctor.Diagnosis]

func newKeptDiagnoses() *keptDiagnoses {
	kept, _ := lru.New[string, doctor.Diagnosis](maxKept) // only a size below 1 fails
	return kept
}

// Diagnose checks a target, and keeps the whole diagnosis under a key that cannot be guessed, so that its link shows
// each viewer what they may see. The remark can be empty. Its errors are problems.
func (s *Site) Diagnose(r *http.Request, target, remark string) (shown doctor.Diagnosis, key string, err error) {
	d, err := s.diagnose(r, target)
	if err != nil {
		return shown, "", err
	}
	d.Remark = remark
	shown = s.shownDiagnosis(d)
	if s.NoSwarm { // which has no page for the link
		return shown, "", nil
	}
	if extra := len(d.Steps) - maxKeptSteps; extra > 0 { // the dials of very many addresses lie in the middle
		d.Steps = append(d.Steps[:maxKeptSteps/2:maxKeptSteps/2], d.Steps[maxKeptSteps/2+extra:]...)
	}
	key = strings.ToLower(rand.Text()[:16])
	s.kept.Add(key, d)
	shown.Link = s.diagnosisLink(r, d.PeerID, key)
	return shown, key, nil
}

func (s *Site) shownDiagnosis(d doctor.Diagnosis) doctor.Diagnosis {
	return s.View().Policy.Diagnosis(d)
}

// Kept returns a diagnosis by its key, under the present redaction policy, or nil.
func (s *Site) Kept(r *http.Request, key string) *doctor.Diagnosis {
	d, ok := s.kept.Get(key)
	if !ok || time.Since(d.Time) > keptFor {
		return nil
	}
	d = s.shownDiagnosis(d)
	d.Link = s.diagnosisLink(r, d.PeerID, key)
	return &d
}

func (s *Site) diagnosisLink(r *http.Request, peerID, key string) string {
	return s.URL(r) + "/diagnose?" + url.Values{"diagnosis": {key}, "peer": {peerID}}.Encode()
}

// ResolveTarget turns a public name or a short ID, of a present or departed server, into a peer ID. Any other target
// comes back as it is. If several peers fit, it returns them and a problem that lists them.
func (s *Site) ResolveTarget(r *http.Request, target string) (resolved string, candidates []subject.Entry, err error) {
	if len(target) > maxTarget || !doctor.MayName(target) {
		return target, nil, nil
	}
	known, _ := s.Known(r, target, subject.PeerKind) // a diagnosis does not need the history
	found, err := resolve.New(known).One(target, subject.PeerKind)
	refusal, refused := errors.AsType[*resolve.Refusal](err)
	switch {
	case !refused:
		return found.ID, nil, nil
	case len(refusal.Candidates) > 0:
		return "", refusal.Candidates, httpx.Refuse(http.StatusConflict, "%s", refusal.Sentence())
	}
	return "", nil, httpx.Refuse(http.StatusBadRequest, "That is not a peer ID. %s %s", refusal.Sentence(), doctor.WholeIDHint)
}
