package templates

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// Plain makes untrusted text fit to stand beside other text.
func Plain(text string) string { return sanitize.Text(text) }

// Label returns a name as the pages show it: plain, short, and without its scheme if it is a web address.
func Label(name string) string {
	if name = strings.TrimSpace(name); webAddress(name) != "" {
		_, name, _ = strings.Cut(strings.TrimRight(name, "/"), "://")
	}
	return clip(name, 64)
}

// prose is for sentences and raw errors, which can quote the swarm at any length.
func prose(text string) string { return clip(text, 600) }

func clip(text string, limit int) string { return sanitize.Clip(text, limit) }

// webAddress returns the text if it is an http(s) URL that leads where it seems to, and otherwise "".
func webAddress(text string) string {
	const longest = 512
	if len(text) > longest || Plain(text) != text || strings.ContainsAny(text, ` \`) {
		return ""
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return ""
	}
	return text
}

// hubName matches the name of a Hugging Face repository, by which Petals loads models and adapters.
var hubName = regexp.MustCompile(`^\w[\w.-]{0,95}(/\w[\w.-]{0,95})?$`)

// adapterURL returns "" unless the adapter is named like a repository.
func adapterURL(name string) string {
	if !hubName.MatchString(name) || !strings.Contains(name, "/") {
		return ""
	}
	return "https://huggingface.co/" + name
}

func lastSegment(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// shortID is the end of a peer ID, which is how Petals' logs name a peer.
func shortID(id string) string { return Plain(finding.ShortID(id)) }
