package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Everything is the subject of a silence that covers all subjects.
const Everything = "*"

// The limits of a silence. The lengths are in characters.
const (
	longestSilence = 366 * 24 * time.Hour
	longestSubject = 256
	longestReason  = 500
)

// The errors of AddSilence and EndSilence, beside InvalidSilenceError. Any other is the store's.
var (
	ErrNoSuchSilence = errors.New("no silence that is active or still to come has this ID")
	ErrDetached      = errors.New("this instance follows another and does not share its database; " +
		"ask the instance that crawls, or give both the same --history postgres://…")
)

// InvalidSilenceError says what is wrong with a SilenceRequest, in words for whoever made it.
type InvalidSilenceError string

func (e InvalidSilenceError) Error() string { return string(e) }

// Silence holds back the alerts that it covers, from StartsAt until EndsAt. Its JSON form is a stored format.
type Silence struct {
	ID string `json:"id"`
	// Subject is any name of a subject, a pattern, or Everything. Like Kind, it covers all if it is empty.
	Subject   string            `json:"subject,omitempty"`
	Kind      subject.AlertKind `json:"kind,omitempty"`
	Reason    string            `json:"reason,omitempty"`
	CreatedAt time.Time         `json:"created_at"`
	StartsAt  time.Time         `json:"starts_at"`
	EndsAt    time.Time         `json:"ends_at"`
	// Covers has the IDs and names that Subject stood for when the silence was made, and Groups the owners and sites.
	Covers []string          `json:"covers,omitempty"`
	Groups []subject.Subject `json:"groups,omitempty"`

	// roster says who is in the Groups now.
	roster *roster.Roster
}

// ActiveAt reports whether the silence has started and not ended.
func (s Silence) ActiveAt(now time.Time) bool { return !now.Before(s.StartsAt) && now.Before(s.EndsAt) }

func (s Silence) is(other Silence) bool { return s.ID == other.ID }

// silencing returns the silences that hold a fault back: one for its subject, or else one for each of its causes.
func silencing(silences []Silence, now time.Time, fault subject.Fault, causes []subject.Fault) []Silence {
	find := func(names []string) int {
		return slices.IndexFunc(silences, func(s Silence) bool {
			return s.ActiveAt(now) && (s.Kind == "" || s.Kind == fault.Kind) && s.Names(names...)
		})
	}
	if i := find(fault.Names); i >= 0 {
		return silences[i : i+1]
	}
	var found []Silence
	for _, cause := range causes {
		i := find(cause.Names)
		if i < 0 {
			return nil
		}
		if !slices.ContainsFunc(found, silences[i].is) {
			found = append(found, silences[i])
		}
	}
	return found
}

// SilenceRequest is a Silence as someone asks for it.
type SilenceRequest struct {
	Subject, Kind, Reason string
	// Start is zero for now.
	Start    time.Time
	Duration time.Duration
}

// AddSilence stores a silence, on any instance. The leader heeds it before it next sends an alert.
// Its subject must stand for some of the known ones, or for one that a rule, an alert or the roster names.
func (e *Engine) AddSilence(ctx context.Context, request SilenceRequest, known []subject.Entry) (Silence, error) {
	if e.options.Detached {
		return Silence{}, ErrDetached
	}
	s, err := request.silence(e.settings.Load(), time.Now().UTC())
	if err == nil {
		err = e.nameSubject(&s, known)
	}
	if err != nil {
		return Silence{}, err
	}
	if err := e.silences.add(ctx, s); err != nil {
		return Silence{}, err
	}
	e.options.Log.Info("added a silence", "id", s.ID, "subject", s.Subject, "kind", s.Kind, "from", s.StartsAt, "until", s.EndsAt, "reason", s.Reason)
	e.signal()
	e.options.OnChange()
	return s, nil
}

// EndSilence ends a silence now, or calls off one that is still to come. It returns the silence as it was.
func (e *Engine) EndSilence(ctx context.Context, id string) (Silence, error) {
	if e.options.Detached {
		return Silence{}, ErrDetached
	}
	s, err := e.silences.remove(ctx, strings.TrimSpace(id))
	if err != nil {
		return Silence{}, err
	}
	e.options.Log.Info("ended a silence", "id", s.ID)
	e.options.OnChange()
	return s, nil
}

func (e *Engine) refreshSilences(ctx context.Context) {
	if e.silences.refresh(ctx) {
		e.options.OnChange()
	}
}

func (r SilenceRequest) silence(known *settings, now time.Time) (Silence, error) {
	s := Silence{ID: randomID(), Subject: subjectName(r.Subject), Reason: sanitize.Words(r.Reason), CreatedAt: now, StartsAt: cmp.Or(r.Start.UTC(), now)}
	s.EndsAt = s.StartsAt.Add(r.Duration)
	if strings.TrimSpace(r.Kind) != "" {
		k, err := known.findKind(subject.AlertKind(r.Kind))
		if err != nil {
			return Silence{}, InvalidSilenceError("The kind " + err.Error() + ".")
		}
		s.Kind = k.Kind
	}
	var problem string
	switch {
	case s.Subject == "" && s.Kind == "":
		problem = `Give a subject, a kind or both. The subject "*" silences everything.`
	case utf8.RuneCountInString(s.Subject) > longestSubject || s.Subject != sanitize.Text(s.Subject):
		problem = fmt.Sprintf("The subject must be one line of at most %d characters.", longestSubject)
	case utf8.RuneCountInString(s.Reason) > longestReason:
		problem = fmt.Sprintf("The reason is over the limit of %d characters.", longestReason)
	case r.Duration <= 0 || r.Duration > longestSilence:
		problem = "The duration must be more than zero, and at most a year."
	case !s.EndsAt.After(now):
		problem = "The silence would be over already. Check its start, and the start's time zone."
	case s.StartsAt.Sub(now) > longestSilence:
		problem = "The start must be within a year."
	default:
		return s, nil
	}
	return Silence{}, InvalidSilenceError(problem)
}

// plannedWork returns whether a subject that is down in these lists is so under a silence: its own, or its causes'.
func (e *Engine) plannedWork(o observation) func(subject.Status) bool {
	silences := slices.DeleteFunc(e.Silences(), func(s Silence) bool { return !s.ActiveAt(o.at) })
	if len(silences) == 0 {
		return nil
	}
	query := subject.Query{Names: map[subject.AlertKind][]string{}}
	for _, s := range silences {
		if s.Kind != "" && !s.Names() && !resolve.IsPattern(s.Subject) {
			query.Names[s.Kind] = slices.Concat(query.Names[s.Kind], []string{s.Subject}, s.Covers)
		}
	}
	knownCauses := map[alertKey][]subject.Fault{}
	for _, a := range e.shown.Load().alerts {
		knownCauses[alertKey{a.Kind, a.Subject, a.Below}] = a.follows
	}
	silencesAllOf := func(names ...string) bool {
		return slices.ContainsFunc(silences, func(s Silence) bool { return s.Kind == "" && s.Names(names...) })
	}
	planned := map[subject.Subject]bool{}
	for _, c := range o.Conditions(query).List {
		fault := subject.Fault{Kind: c.Kind, Names: append([]string{c.Name}, c.Aliases...)}
		causes, open := knownCauses[keyOf(c)]
		if !open || len(causes) > 0 { // as in describe
			causes = slices.Concat(causes, c.Follows)
		}
		if silencesAllOf(fault.Names...) || c.State == subject.Down && len(silencing(silences, o.at, fault, causes)) > 0 {
			planned[c.Subject] = true
		}
	}
	return func(status subject.Status) bool {
		return planned[status.Subject] || silencesAllOf(status.Subject.ID, strings.TrimSpace(status.Name))
	}
}
