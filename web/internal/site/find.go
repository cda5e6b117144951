package site

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// AskedTime reads a query parameter that is a past time. It is zero if it is not given, and its error is a problem.
func AskedTime(r *http.Request, name string) (time.Time, error) {
	t, err := when.Past(httpx.Query(r, name), time.Now())
	if err != nil {
		return t, httpx.Refuse(http.StatusBadRequest, "The value of %s is not a time; %v.", name, err)
	}
	return t, nil
}

// Model returns the model of the view's Report that a text names. Its error is a problem.
func (v *View) Model(typed string) (*judge.Model, error) {
	if m := v.Report.Model(typed); m != nil {
		return m, nil
	}
	if !v.Report.HasData() {
		return nil, v.Unusable()
	}
	found, err := resolve.New(swarm.ModelEntries(v.Report)).One(typed, subject.ModelKind)
	if err != nil {
		return nil, nameProblem(err)
	}
	return v.Report.Model(found.ID), nil
}

// Find returns the present and departed subjects of some kinds that a text stands for. Its errors are problems.
func (s *Site) Find(r *http.Request, typed string, kinds ...subject.Kind) ([]subject.Entry, error) {
	known, pastErr := s.Known(r, typed, kinds...)
	found, err := resolve.New(known).All(typed, kinds...)
	if err != nil && pastErr != nil {
		return nil, pastErr
	}
	return found, nameProblem(err)
}

// FindOne is Find for a question about a single subject.
func (s *Site) FindOne(r *http.Request, typed string, kinds ...subject.Kind) (subject.Entry, error) {
	known, pastErr := s.Known(r, typed, kinds...)
	found, err := resolve.New(known).One(typed, kinds...)
	if err != nil && pastErr != nil {
		return found, pastErr
	}
	return found, nameProblem(err)
}

// nameProblem answers a text that names nothing with 404, and one that names too much with 400.
func nameProblem(err error) error {
	refusal, ok := errors.AsType[*resolve.Refusal](err)
	if !ok {
		return err
	}
	status := http.StatusNotFound
	if len(refusal.Candidates) > 0 {
		status = http.StatusBadRequest
	}
	return httpx.Refuse(status, "%s", refusal.Sentence())
}

// Known returns the subjects of some kinds among which to look for a text. A name that the pages withhold is not among them,
// or a filter would spell it out. With an error, which is a problem, it returns those that are present.
func (s *Site) Known(r *http.Request, typed string, kinds ...subject.Kind) ([]subject.Entry, error) {
	v := s.View().OnPages()
	inSwarm, _ := httpx.Keep(v.Cache, httpx.Key{Route: "entries"}, func() ([]subject.Entry, error) { return swarm.Entries(v.Report), nil })
	known := slices.DeleteFunc(slices.Concat(inSwarm, fleet.Entries(s.FleetView().Report)), func(e subject.Entry) bool {
		return !slices.Contains(kinds, e.Kind)
	})
	var err error
	for i := 0; s.History != nil && err == nil && i < len(kinds); i++ {
		var former []subject.Entry
		former, err = s.former(r.Context(), v, typed, kinds[i])
		known = append(known, former...)
	}
	return v.roster.Apply(known), HistoryProblem(err)
}

// former returns what the history has of one kind. Its servers are many, so only those that resemble the text are read.
func (s *Site) former(ctx context.Context, v *View, typed string, kind subject.Kind) ([]subject.Entry, error) {
	switch kind {
	case subject.PeerKind:
		return s.formerPeers(ctx, v, append(resolve.Clues(typed), v.roster.Clues(typed)...))
	case subject.FleetModelKind: // which has events and no status
		page, err := s.History.Events(ctx, history.Filter{Model: typed, Limit: 1})
		if len(page.Events) == 0 || page.Events[0].Subject.Kind.Source() != subject.Fleet {
			return nil, err
		}
		return []subject.Entry{{Subject: subject.Subject{Kind: kind, ID: typed}, Departed: true}}, nil
	default:
		return s.History.Entries(ctx, kind)
	}
}

func (s *Site) formerPeers(ctx context.Context, v *View, clues []string) ([]subject.Entry, error) {
	var entries []subject.Entry
	for _, clue := range clues {
		peers, err := s.History.SearchPeers(ctx, clue, history.MaxLimit)
		if err != nil {
			return nil, err
		}
		for _, peer := range peers {
			entries = append(entries, subject.Entry{
				Subject: subject.Peer(peer.ID), Name: v.Policy.KnownPeer(peer).Name, Departed: true,
				Note: "last seen " + subject.DescribeTime(peer.LastSeen),
			})
		}
	}
	return entries, nil
}
