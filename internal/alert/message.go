package alert

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Lengths in bytes. One message always fits in maxChat, which is below Discord's 2,000 characters.
const (
	maxName     = 80
	maxTitle    = 200
	maxSentence = 400
	maxSummary  = 900
	maxLink     = 400
	maxChat     = 1800
)

// maxRelated bounds the other faults that one message lists.
const maxRelated = 5

type status string

const (
	firing   status = "firing"
	resolved status = "resolved"
	trial    status = "test"
)

// message is the body of a webhook, and the saved form of an undelivered message.
type message struct {
	// ID is the same in an alert, its updates, its recovery and any repeat of those.
	ID     string `json:"id"`
	Status status `json:"status"`
	// Update counts the firing messages that came before this one under the same ID.
	Update   int  `json:"update,omitempty"`
	Reminder bool `json:"reminder,omitempty"`
	Flapping bool `json:"flapping,omitempty"`
	// Withdrawn marks the end of an alert whose subject is no longer watched, and was not seen to recover.
	Withdrawn bool              `json:"withdrawn,omitempty"`
	Kind      subject.AlertKind `json:"kind"`
	Swarm     string            `json:"swarm"`
	// Subject, Model, PeerID, Owner and Site are exact. The other text has been through plain.
	Subject string  `json:"subject"`
	Below   float64 `json:"below,omitempty"`
	Model   string  `json:"model,omitempty"`
	PeerID  string  `json:"peer_id,omitempty"`
	Owner   string  `json:"owner,omitempty"`
	Site    string  `json:"site,omitempty"`
	Title   string  `json:"title"`
	// Summary says all that there is to say, so it includes Cause and Advice.
	Summary   string         `json:"summary"`
	Cause     string         `json:"cause,omitempty"`
	Advice    string         `json:"advice,omitempty"`
	Related   []relatedFault `json:"related,omitempty"`
	StartedAt time.Time      `json:"started_at"`
	// EndedAt and Duration are those of a recovery. Duration leaves out Unobserved, the time in which the monitor was not running.
	EndedAt    time.Time `json:"ended_at,omitzero"`
	Duration   *int64    `json:"duration_seconds,omitempty"`
	Unobserved int64     `json:"unobserved_seconds,omitempty"`
	Time       time.Time `json:"time"`
	// URL is set on sending, from Page.
	URL string `json:"url,omitempty"`

	// Page is the subject's path on the dashboard, and Done has the keys of the recipients that have taken
	// or refused the message. They are saved and not sent.
	Page string   `json:"page,omitempty"`
	Done []string `json:"done,omitempty"`
}

// relatedFault is another fault of the same incident.
type relatedFault struct {
	Kind    subject.AlertKind `json:"kind"`
	Subject string            `json:"subject"`
}

func (m message) same(other message) bool {
	return m.ID == other.ID && m.Status == other.Status && m.Update == other.Update
}

func randomID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// message starts one of any status.
func (a *openAlert) message(status status, now time.Time) message {
	return message{
		Status: status, Kind: a.Kind, Subject: a.Subject, Below: a.Below, Model: a.Model, PeerID: a.PeerID, Page: a.Page,
		Owner: a.Owner, Site: a.Site, StartedAt: a.Since.Truncate(time.Second), Time: now.Truncate(time.Second),
	}
}

// alarm is the message that a fault holds. related are the other faults of its incident.
func (a *openAlert) alarm(swarm string, related []*openAlert, w waits, now time.Time) message {
	m := a.message(firing, now)
	m.ID, m.Swarm, m.Flapping = a.id(swarm), swarm, a.Flapping
	title, sentences := a.Title, []string{a.Cause, a.Summary, a.whose(), a.Advice}
	if a.Flapping {
		title = sanitize.ClipBytes(title, maxTitle-len(" (flapping)")) + " (flapping)"
		sentences = append([]string{fmt.Sprintf("It is flapping: it has failed %d times. Its recovery is sent once it has been steady for %s.",
			a.Outages, subject.DescribeDuration(w.steady))}, sentences...)
	}
	var others []string
	for _, other := range related[:min(len(related), maxRelated)] {
		m.Related, others = append(m.Related, relatedFault{other.Kind, other.Subject}), append(others, other.Title)
	}
	if more := len(related) - len(others); more > 0 {
		others = append(others, fmt.Sprintf("and %d more", more))
	}
	if len(others) > 0 {
		sentences = append(sentences, "Part of the same incident: "+strings.Join(others, "; ")+".")
	}
	m.Title, m.Summary = plain(title, maxTitle), plain(strings.Join(sentences, " "), maxSummary)
	m.Cause, m.Advice = plain(cmp.Or(a.Cause, a.Summary), maxSentence), plain(a.Advice, maxSentence)
	return m
}

// whose says what the roster has on the alert's server, but never its contact: a receiver can be a public channel.
func (d *details) whose() string {
	switch {
	case d.Owner != "" && d.Site != "":
		return fmt.Sprintf("The roster gives it to %s, at %s.", d.Owner, d.Site)
	case d.Owner != "":
		return fmt.Sprintf("The roster gives it to %s.", d.Owner)
	case d.Site != "":
		return fmt.Sprintf("The roster has it at %s.", d.Site)
	}
	return ""
}

// recovery is the message that a fault has ended, until endOf completes it.
func (a *openAlert) recovery(c subject.Condition, now time.Time) message {
	m := a.message(resolved, now)
	m.PeerID, m.Flapping, m.EndedAt = cmp.Or(c.PeerID, a.PeerID), a.Flapping, a.UpSince.Truncate(time.Second)
	m.Title, m.Summary = plain(c.Title, maxTitle), plain(c.Summary, maxSentence)
	m.Unobserved = int64(a.Unwatched.Seconds())
	return m
}

// withdrawal is the message that a fault is no longer watched, until endOf completes it.
func (a *openAlert) withdrawal(now time.Time) message {
	m := a.message(resolved, now)
	m.Withdrawn, m.Title = true, plain("No longer watched: "+a.Title, maxTitle)
	m.Summary = "Its subject was renamed or removed, or no rule covers it now. The monitor did not see it recover."
	return m
}

// endOf completes a recovery or a withdrawal for one of the IDs under which its fault was sent.
func (m message) endOf(a *openAlert, swarm string) message {
	m.ID, m.Swarm, m.StartedAt = a.id(swarm), swarm, a.Since.Truncate(time.Second)
	if m.Withdrawn {
		return m
	}
	unobserved := time.Duration(m.Unobserved) * time.Second
	lasted, format := max(0, m.EndedAt.Sub(m.StartedAt)-unobserved), "%s The fault lasted %s."
	if m.Flapping {
		format = "%s It is steady again, after flapping for %s."
	}
	m.Duration, m.Summary = new(int64(lasted.Seconds())), strings.TrimSpace(fmt.Sprintf(format, m.Summary, subject.DescribeDuration(lasted)))
	if unobserved > 0 {
		m.Summary += fmt.Sprintf(" That leaves out %s in which the monitor was not running.", subject.DescribeDuration(unobserved))
	}
	return m
}

// pageOf returns the path of the page that shows a subject, relative to the dashboard.
func pageOf(source subject.Source, about subject.Subject) string {
	switch {
	case about.Kind == subject.BackendKind:
		return "fleet/backends/" + about.ID
	case about.Kind == subject.EndpointKind:
		return "fleet/" + about.ID
	case source == subject.Fleet:
		return "fleet"
	case about.Kind == subject.PeerKind, about.Kind == subject.BootstrapKind:
		return "peers/" + about.ID
	case about.Kind == subject.ModelKind:
		// Unlike PathEscape, QueryEscape leaves no @ or &.
		return "models/" + strings.ReplaceAll(url.QueryEscape(about.ID), "+", "%20")
	default:
		return ""
	}
}

func (m message) link(dashboard string) string {
	switch {
	case dashboard == "":
		return ""
	case len(dashboard)+len(m.Page) >= maxLink:
		return dashboard + "/"
	default:
		return dashboard + "/" + m.Page
	}
}

func (m message) headline() string {
	if m.Reminder {
		return "Reminder: " + m.Title
	}
	return map[status]string{firing: "Alert", resolved: "Resolved", trial: "Test"}[m.Status] + ": " + m.Title
}

func (m message) body() string {
	when := "since " + subject.DescribeTime(m.StartedAt)
	if m.Status == resolved {
		when = "from " + subject.DescribeTime(m.StartedAt) + " to " + subject.DescribeTime(cmp.Or(m.EndedAt, m.Time))
	}
	footer := fmt.Sprintf("Swarm %s, %s, ID %s", plain(m.Swarm, maxName), when, m.ID)
	if m.PeerID != "" {
		footer += ", peer " + plain(m.PeerID, maxName)
	}
	return strings.TrimSpace(m.Summary + "\n" + footer + "\n" + m.URL)
}

// compose puts the first n messages, as many as fit, into one for people to read. A mass failure then
// costs few notifications, and stays within the services' rate limits.
func compose(messages []message) (title, body string, n int) {
	var parts []string
	size := maxTitle
	for _, m := range messages {
		part := m.headline() + "\n" + m.body()
		if size += len(part) + len("\n\n"); size > maxChat {
			break
		}
		parts = append(parts, part)
	}
	if len(parts) <= 1 {
		return messages[0].headline(), messages[0].body(), 1
	}
	return fmt.Sprintf("%d alerts and recoveries", len(parts)), strings.Join(parts, "\n\n"), len(parts)
}

// No escape means the same to every service, so the characters of mentions, markup and links become look-alikes.
var (
	lookAlikes = strings.NewReplacer(
		"@", "＠", "<", "‹", ">", "›", "[", "(", "]", ")", "*", "∗", "`", "'", "~", "∼", "|", "∣", `\`, "⧵", "://", ":∕∕")
	// A single underscore inside a word, as in --block_indices, is no markup.
	emphasis = regexp.MustCompile(`\b_+|_+\b|__+`)
)

// plain makes text into one line of at most limit bytes that can neither mention anyone nor carry markup.
func plain(text string, limit int) string {
	text = lookAlikes.Replace(clip(text, limit))
	text = emphasis.ReplaceAllStringFunc(text, func(run string) string { return strings.Repeat("＿", len(run)) })
	return clip(text, limit)
}

// clip makes text into one line of visible words, of at most limit bytes.
func clip(text string, limit int) string { return sanitize.ClipBytes(sanitize.Words(text), limit) }
