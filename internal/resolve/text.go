package resolve

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	// shortestEnd is how many of a peer ID's last characters name it, and printedEnd how many the product prints.
	shortestEnd = 4
	printedEnd  = 6
	// shortestID keeps short names such as 11, which also decode, from passing for peer IDs.
	shortestID = 46
	longestID  = 128
	// shortestCut is the least that the product prints of a name that it cuts short.
	shortestCut = 20
	ellipsis    = "…"
)

// PeerID returns, in base58, the whole peer ID that text is or ends in, as a multiaddr or the address of a peer's page does.
func PeerID(text string) (id string, ok bool) {
	text = strings.TrimSuffix(p2p.Trim(text), "/")
	last := text[strings.LastIndex(text, "/")+1:]
	if len(last) < shortestID || len(last) > longestID || strings.ContainsAny(text, " \t\r\n,;") {
		return "", false
	}
	decoded, err := peer.Decode(last)
	return decoded.String(), err == nil
}

// Group reads owner:NAME and site:NAME, which stand for nothing else that has that name.
func Group(text string) (kind subject.Kind, name string, ok bool) {
	word, name, found := strings.Cut(sanitize.Words(text), ":")
	kind = subject.Kind(strings.ToLower(strings.TrimSpace(word)))
	return kind, strings.TrimSpace(name), found && (kind == subject.OwnerKind || kind == subject.SiteKind)
}

// Same reports whether two names differ only in letter case, spacing, or the way in which the product prints them.
func Same(a, b string) bool { return fold(a) == fold(b) }

// printedAs undoes the look-alikes that make a name safe in a message, and the loss of its quotes in a sentence.
var printedAs = strings.NewReplacer(
	"＠", "@", "‹", "<", "›", ">", "[", "(", "]", ")", "∗", "*", "`", "'", "∼", "~", "∣", "|", "⧵", `\`, "∕", "/", "＿", "_", "“", " ", "”", " ")

// fold also leaves out what the pages leave out of a name that is a web address.
func fold(name string) string {
	name = strings.ToLower(sanitize.Words(printedAs.Replace(name)))
	return strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
}

func endKey(id string) string { return strings.ToLower(id[max(0, len(id)-shortestEnd):]) }

// noun matches the word with which a sentence introduces a subject.
var noun = regexp.MustCompile(`(?i)^(server|model|backend|endpoint|bootstrap peer|peer) `)

// readings returns a text as it was typed, and then without what a sentence or a shell puts around a name.
func readings(typed string) []string {
	text := sanitize.Words(WithoutCredentials(typed))
	bare := strings.TrimSpace(strings.Trim(noun.ReplaceAllString(text, ""), "★"))
	return []string{text, bare, p2p.Trim(strings.TrimSuffix(bare, "."))}
}

// WithoutCredentials returns text as it is, unless it is a web address with a user name or a password.
func WithoutCredentials(text string) string {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.User == nil || u.Scheme != "http" && u.Scheme != "https" {
		return text
	}
	u.User = nil
	return u.String()
}

// printedID matches the end of a peer ID after dots, with whatever stands before it: “name” (…abcdef).
var printedID = regexp.MustCompile(`^(.*?) ?\(?(?:…|\.{2,}|/p2p/) ?([0-9A-Za-z]+)\)?$`)

func splitShortID(text string) (before, end string) {
	match := printedID.FindStringSubmatch(text)
	switch {
	case match == nil:
		return "", text
	case strings.HasPrefix(match[1], "/"): // a multiaddr
		return "", match[2]
	}
	return match[1], match[2]
}

func isCutFrom(text, name string) bool {
	start, cut := strings.CutSuffix(fold(text), ellipsis)
	return cut && len(start) >= shortestCut && strings.HasPrefix(fold(name), start)
}

// Clues returns texts of which at least one is part of the ID or the name of each server that typed can stand for.
// They narrow a search among more servers than a Directory should hold.
func Clues(typed string) []string {
	if id, ok := PeerID(typed); ok {
		return []string{id}
	}
	var clues []string
	for _, text := range readings(typed) {
		_, end := splitShortID(text)
		clues = append(clues, text, strings.TrimSuffix(fold(end), ellipsis))
	}
	return subject.Distinct(clues)
}

// IsPattern reports whether text has a *, which stands for any characters.
func IsPattern(text string) bool { return strings.Contains(text, "*") }

// Matches reports whether a whole name fits a pattern, in any letter case. Without a *, it is Same.
func Matches(pattern, name string) bool {
	parts, rest := strings.Split(fold(pattern), "*"), fold(name)
	if len(parts) == 1 {
		return rest == parts[0]
	}
	rest, fits := strings.CutPrefix(rest, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		fits = fits && found
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}
