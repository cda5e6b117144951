package dashboard

import (
	"net/http"
	"net/url"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// redirectByName sends a request that has a subject's name in place of its ID on to that subject's page.
func (s *dashboard) redirectByName(v visit, folder, typed string, kind subject.Kind) error {
	found, err := s.FindOne(v.r, typed, kind)
	switch {
	case err != nil:
		return err
	case found.ID == typed:
		return httpx.Refuse(http.StatusNotFound, "The monitor no longer lists this %s. Its events are kept, and its page comes back if it does.", kind)
	}
	page := url.URL{Path: s.BasePath + folder + found.ID, RawQuery: v.r.URL.RawQuery}
	http.Redirect(v.w, v.r, page.String(), http.StatusSeeOther)
	return nil
}
