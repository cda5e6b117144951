package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/templates"
)

// getSwarm answers even without data, since the bootstrap peers and findings then say why there is none.
func (s *Server) getSwarm(w http.ResponseWriter, r *http.Request) error {
	v := s.view()
	return v.serveJSON(w, r, bodyKey{route: "v2/swarm"}, func() any {
		report := v.report
		reply := swarmReply{
			Title:        s.opts.Title,
			Ready:        v.usable(),
			freshness:    v.freshness(),
			AttemptedAt:  timeOrNull(report.AttemptedAt),
			UpdatePeriod: v.status.UpdatePeriod.Seconds(),
			Bootstrap:    each(report.Bootstrap, newBootstrapPeer),
			Models:       each(report.Models, newModelSummary),
			Contributors: each(report.Contributors, func(c *health.Contributor) contributor { return contributor(*c) }),
			Findings:     list(slices.Collect(report.AllFindings())),
			Skipped:      list(report.Skipped),
			Monitor:      monitorStatus{s.opts.Version, v.status.Role, list(v.status.Findings)},
		}
		reply.Verdict, reply.Headline = report.Headline()
		finding.Sort(reply.Findings)
		if c := report.Cost; report.HasData() {
			reply.Crawl = &crawlCost{c.Duration.Seconds(), c.Nodes, c.Keys, c.Entries, c.Calls, c.BytesSent, c.BytesReceived}
		}
		return reply
	})
}

// query returns a query parameter without the spaces around it.
func query(r *http.Request, name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }

// askedModel returns the model that the request names.
func (v *view) askedModel(r *http.Request) (*health.Model, error) {
	prefix := query(r, "model")
	switch m := v.report.Model(prefix); {
	case m != nil:
		return m, nil
	case prefix == "":
		return nil, refuse(http.StatusBadRequest, "Give the model's DHT prefix as ?model=PREFIX.")
	case !v.report.HasData():
		return nil, v.unusable()
	}
	for _, m := range v.report.Models {
		if strings.EqualFold(prefix, m.Prefix) || strings.EqualFold(prefix, m.Name) || strings.EqualFold(prefix, m.ShortName) {
			return nil, refuse(http.StatusNotFound, "No model has the DHT prefix %.256q. The prefix of %s is %q.", prefix, m.Name, m.Prefix)
		}
	}
	return nil, refuse(http.StatusNotFound, "No model has the DHT prefix %.256q. /api/v2/swarm lists the models.", prefix)
}

func (s *Server) getModel(w http.ResponseWriter, r *http.Request) error {
	v := s.view()
	m, err := v.askedModel(r)
	if err != nil {
		return err
	}
	return v.serveJSON(w, r, bodyKey{"v2/model", m.Prefix}, func() any {
		reply := modelReply{
			modelSummary: newModelSummary(m),
			freshness:    v.freshness(),
			Blocks:       each(m.Blocks, func(b *health.Block) blockCoverage { return blockCoverage(*b) }),
			SingleServer: each(m.SingleServer, newHop),
			Bottleneck:   m.Bottleneck,
			Servers:      each(m.Servers, newServerSpan),
			Findings:     list(m.Findings),
		}
		if fastest := m.FastestRoute; fastest != nil {
			reply.FastestRoute = &route{fastest.TokensPerSecond, each(fastest.Hops, newHop)}
		}
		return reply
	})
}

func (s *Server) getPlacement(w http.ResponseWriter, r *http.Request) error {
	v := s.view()
	m, err := v.askedModel(r)
	switch {
	case err != nil:
		return err
	case !v.usable():
		return v.unusable()
	}
	blocks, err := strconv.Atoi(query(r, "blocks"))
	if err != nil {
		return refuse(http.StatusBadRequest, "Give the number of blocks that the server has room for as &blocks=N, a whole number from 1 to %d.", m.NumBlocks)
	}
	best, err := m.Placement(blocks)
	if err != nil {
		const refusal = "Cannot place %d blocks: %v."
		if len(m.Unanswered) > 0 {
			return refuse(http.StatusServiceUnavailable, refusal, blocks, err).retryAfter(15 * time.Second)
		}
		return refuse(http.StatusBadRequest, refusal, blocks, err)
	}
	return writeJSON(w, http.StatusOK, typeJSON, placementReply{m.Prefix, best, templates.RunServerCommand(m, best, s.opts.JoinPeers), v.freshness()})
}

func (s *Server) getPeer(w http.ResponseWriter, r *http.Request) error {
	id, ok := parsePeerID(r.PathValue("peer_id"))
	if !ok {
		return errBadPeerID
	}
	v := s.view()
	p := v.report.Peer(id)
	switch {
	case p != nil && (len(p.Servers) > 0 || p.Bootstrap):
		return serveOnce(w, r, v.peerReply(p))
	case !v.report.HasData():
		return v.unusable()
	}
	former, err := s.formerServer(r, v, id)
	switch {
	case p != nil: // its DHT node is still there
		reply := v.peerReply(p)
		reply.Name, reply.FirstSeen, reply.LastSeen, reply.LastSpans = former.Name, former.FirstSeen, former.LastSeen, former.LastSpans
		return serveOnce(w, r, reply)
	case errors.Is(err, history.ErrNotFound):
		return refuse(http.StatusNotFound, "The monitor knows no peer %s. POST /api/v2/diagnose looks for it now.", id)
	case err != nil:
		return err
	}
	return serveOnce(w, r, former)
}

func (v *view) peerReply(p *health.Peer) peerReply {
	reply := peerReply{
		PeerID:      p.ID,
		Name:        p.Name,
		State:       cmp.Or(string(p.State), "not_announcing"),
		freshness:   v.freshness(),
		Bootstrap:   p.Bootstrap,
		Servers:     each(p.Servers, newServerSpan),
		Addresses:   list(p.Addrs),
		Connected:   list(p.Connected),
		Probed:      p.Probed,
		Relayed:     p.Relayed,
		RoundTrip:   secondsOrNull(p.RoundTrip),
		FirstSeen:   timeOrNull(p.FirstSeen),
		Findings:    list(p.Findings),
		LastFailure: p.LastFailure,
	}
	if len(p.Servers) > 0 {
		reply.LastSeen = reply.UpdatedAt
	}
	if where, known := v.locations[p.ID]; known {
		reply.Location = &where
	}
	for _, b := range v.report.Bootstrap {
		if b.PeerID == p.ID {
			reply.Findings = list(slices.Concat(p.Findings, b.Findings))
			finding.Sort(reply.Findings)
		}
	}
	return reply
}

// serveOnce answers with a JSON value that is not worth keeping.
func serveOnce(w http.ResponseWriter, r *http.Request, value any) error {
	return new(bodies).serveJSON(w, r, bodyKey{}, func() any { return value })
}

// postDiagnose ignores Content-Type, which curl -d gets wrong.
func (s *Server) postDiagnose(w http.ResponseWriter, r *http.Request) error {
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return refuse(http.StatusRequestEntityTooLarge, "The body is over the limit of %d MiB.", maxRequestBody>>20)
	}
	var request diagnoseRequest
	if err != nil || json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &request) != nil {
		return refuse(http.StatusBadRequest, `The body must be JSON of the form {"target": "PEER_ID"}.`)
	}
	d, err := s.diagnose(r, request.Target)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, typeJSON, d)
}
