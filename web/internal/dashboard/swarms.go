package dashboard

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/templates"
)

// getSwarmList renders for each visitor, since a swarm's data can grow too old without the list being told.
func (s *dashboard) getSwarmList(v visit) error {
	var listed []templates.ListedSwarm
	for _, swarm := range s.Swarms {
		view := swarm.View()
		entry := templates.ListedSwarm{Name: swarm.Name, Title: swarm.Title, BasePath: swarm.BasePath, Status: view.Status}
		if entry.Verdict, entry.Headline = swarm.Headline(view); !swarm.NoSwarm {
			entry.Report = view.Report
		}
		listed = append(listed, entry)
	}
	return v.render(http.StatusOK, v.page.Swarms(listed))
}
