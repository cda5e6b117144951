package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *dashboard) routePeers() {
	s.route("GET /peers/{id}", s.getPeerPage, diagnosisParam, windowParam)
	s.routeDiagnoses()
}

func (s *dashboard) getPeerPage(v visit) error {
	id, ok := site.ParsePeerID(v.r.PathValue("id"))
	if !ok {
		return s.redirectByName(v, "/peers/", v.r.PathValue("id"), subject.PeerKind)
	}
	v.page.Diagnosis = s.keptDiagnosis(v)
	past := s.readPast(v)
	defer past.close()
	peer, events := v.view.Report.Peer(id), history.Filter{Members: []string{id}}
	if peer == nil || len(peer.Servers) == 0 && !peer.Bootstrap && peer.Listing == nil {
		if last := past.peer(id); last != nil {
			absent := subject.Status{Subject: subject.Peer(id), Gone: last.Departed}
			page := templates.PeerView{Namesakes: past.namesakes(last.Name, id), Past: past.of(absent, events, peerCharts)}
			page.Place = s.Place(id, last.Name)
			if peer != nil {
				page.Findings = allGrouped(peer.Findings)
			}
			return v.render(http.StatusOK, v.page.Departed(page, *last, allGrouped(last.Findings)))
		}
	}
	if peer == nil {
		return v.render(http.StatusNotFound, v.page.UnknownPeer(id, past.failed))
	}
	page := peerView(v.view, peer)
	page.Place = s.Place(id, peer.Name)
	page.Namesakes = past.namesakes(v.page.PeerName(id), id)
	if peer.Bootstrap && len(peer.Servers) == 0 {
		page.Past = past.of(subject.Status{Subject: subject.Bootstrap(id)}, events, nil)
	} else {
		page.Past = past.of(swarm.PeerStatus(peer), events, peerCharts)
	}
	return v.render(http.StatusOK, v.page.Peer(page))
}

func peerView(v *site.View, peer *judge.Peer) templates.PeerView {
	page := templates.PeerView{Peer: peer}
	findings, addrs := peer.Findings, slices.Concat(peer.Connected, peer.Addrs)
	if i := slices.IndexFunc(v.Report.Bootstrap, func(b judge.Bootstrap) bool { return b.PeerID == peer.ID }); i >= 0 {
		page.Bootstrap = &v.Report.Bootstrap[i]
		findings, addrs = slices.Concat(v.Report.BootstrapFindings(peer.ID), findings), append(addrs, page.Bootstrap.Addrs...)
	}
	from, to := map[string]float64{}, map[string]float64{}
	for _, server := range peer.Servers {
		maps.Copy(from, server.Info.NextPings)
		maps.Copy(to, server.PingsToMe)
		for _, f := range v.Report.Model(server.Model).Findings {
			if f.PeerID == peer.ID {
				findings = append(slices.Clip(findings), f)
			}
		}
	}
	page.Findings, page.PingsFrom, page.PingsTo = allGrouped(findings), sortPings(from), sortPings(to)

	listed := map[string]bool{}
	for i, addr := range addrs {
		if addr = strings.TrimSuffix(addr, "/p2p/"+peer.ID); !listed[addr] {
			listed[addr] = true
			page.Addresses = append(page.Addresses, templates.Address{Multiaddr: addr, Connected: i < len(peer.Connected)})
		}
	}
	place := v.Locations[peer.ID]
	page.Location = strings.Trim(place.City+", "+cmp.Or(place.Country, place.CountryCode), ", ")
	return page
}

// sortPings leaves out whatever a server has put in place of a peer ID.
func sortPings(seconds map[string]float64) []templates.Ping {
	var pings []templates.Ping
	for announced, roundTrip := range seconds {
		if id, ok := site.ParsePeerID(announced); ok {
			pings = append(pings, templates.Ping{PeerID: id, Seconds: roundTrip})
		}
	}
	slices.SortFunc(pings, func(a, b templates.Ping) int {
		return cmp.Or(cmp.Compare(a.Seconds, b.Seconds), cmp.Compare(a.PeerID, b.PeerID))
	})
	return pings
}
