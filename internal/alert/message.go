package alert

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Lengths in bytes. One message always fits in maxChat, which is below Discord's 2,000 characters.
const (
	maxName    = 80
	maxTitle   = 200
	maxSummary = 900
	maxLink    = 400
	maxChat    = 1800
)

type status string

const (
	firing   status = "firing"
	resolved status = "resolved"
	trial    status = "test"
)

// message is the body of a webhook, and the saved form of an undelivered message.
type message struct {
	// ID is the same in an alert, its recovery and any repeat of either.
	ID     string `json:"id"`
	Status status `json:"status"`
	Kind   Kind   `json:"kind"`
	Swarm  string `json:"swarm"`
	// Subject, Model and PeerID are exact. Title and Summary have been through plain.
	Subject   string    `json:"subject"`
	Model     string    `json:"model,omitempty"`
	PeerID    string    `json:"peer_id,omitempty"`
	Title     string    `json:"title"`
	Summary   string    `json:"summary"`
	StartedAt time.Time `json:"started_at"`
	Time      time.Time `json:"time"`
	// URL is set on sending.
	URL string `json:"url,omitempty"`
}

func (m message) same(other message) bool { return m.ID == other.ID && m.Status == other.Status }

// link returns the page that shows the message's subject.
func (m message) link(dashboard string) string {
	var path string
	switch {
	case dashboard == "":
		return ""
	case m.Kind == backendOffline || m.Kind == modelNoBackend || m.Kind == endpointDown:
		path = "fleet"
	case m.PeerID != "":
		path = "peers/" + m.PeerID
	case m.Model != "":
		// Unlike PathEscape, QueryEscape leaves no @ or &.
		path = "models/" + strings.ReplaceAll(url.QueryEscape(m.Model), "+", "%20")
	}
	if len(dashboard)+len(path) >= maxLink {
		path = ""
	}
	return dashboard + "/" + path
}

func (m message) headline() string {
	label := map[status]string{firing: "Alert", resolved: "Resolved", trial: "Test"}[m.Status]
	return label + ": " + m.Title
}

func (m message) body() string {
	when := "since " + timestamp(m.StartedAt)
	if m.Status == resolved {
		when = "from " + timestamp(m.StartedAt) + " to " + timestamp(m.Time)
	}
	footer := fmt.Sprintf("Swarm %s, %s, ID %s", plain(m.Swarm, maxName), when, m.ID)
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

// short keeps a name from crowding out the sentence that quotes it.
func short(name string) string { return clip(name, maxName) }

// clip makes text into one line of printable characters, of at most limit bytes.
func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)), " ")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
