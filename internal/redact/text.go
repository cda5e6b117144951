package redact

import (
	"maps"
	"regexp"
	"strings"
)

const hidden = "[hidden]"

var (
	multiaddrText = regexp.MustCompile(`(?i)/(?:ip[46]|dns[46]?|dnsaddr)/[^\s"',;)\]}]*[^\s"',;)\]}.:]`)
	ipv4Text      = regexp.MustCompile(`\d{1,3}(?:\.\d{1,3}){3,}|\d{1,3}(?:\.\d{1,3}){2}\.?…`) // the latter was cut short
	// ipv6Text also matches times and hardware addresses, which stay.
	ipv6Text = regexp.MustCompile(`(?i)[0-9a-f]*(?::[0-9a-f]*){2,}`)
	// hostAndPort takes a host's name for an address only beside a port. Without one it is a contributor's website.
	hostAndPort = regexp.MustCompile(`(?i)(?:\[\[hidden\]\]|\[hidden\]|\blocalhost|\b(?:[a-z0-9-]+\.)+[a-z]{2,}):\d{1,5}\b`)
	portText    = regexp.MustCompile(`(?i)(--|\b)(port)[ =][1-9]\d{0,4}\b`)
)

var (
	// addressKey matches the names of announced fields that Petals does not define, such as addrs_signed.
	addressKey  = regexp.MustCompile(`(?i)(?:^|_)(?:\w*addr(?:s|ess|esses)?|urls?|hosts?|hostname|ips?|ports?)(?:_|$)`)
	bareVersion = regexp.MustCompile(`^v?\d+(?:\.\d+){3}[\w+-]*$`)
	// A stored sentence names a server as “name” (…abcdef), or without the ID, and can have been cut short anywhere.
	namedServer = regexp.MustCompile(`“[^“”]*” \((…[^()]*)\)`)
	quotedName  = regexp.MustCompile(`“[^”]*”?`)
)

// Text returns what may be seen of text that a peer or a backend has sent, or of a sentence that was stored.
func (p Policy) Text(text string) string {
	if p.HideNames && strings.Contains(text, "“") {
		text = namedServer.ReplaceAllString(text, "$1")
		text = quotedName.ReplaceAllLiteralString(text, hidden)
	}
	if p.HideAddresses {
		text = withoutAddresses(text)
	}
	return text
}

// version is Text, in which four numbers alone are no address.
func (p Policy) version(text string) string {
	if shown := p.Text(text); shown != text && !bareVersion.MatchString(text) {
		return shown
	}
	return text
}

// fields filters values under names that are not ours. A name such as "host" makes any value an address.
func (p Policy) fields(original map[string]string) map[string]string {
	shown := maps.Clone(withPlainKeys(p, original))
	for key, value := range shown {
		shown[key] = p.Text(value)
		if p.HideAddresses && addressKey.MatchString(key) {
			shown[key] = hidden
		}
	}
	return shown
}

// withPlainKeys leaves out the entries whose keys have something to withhold. Few maps have one, and need a copy.
func withPlainKeys[V any](p Policy, original map[string]V) map[string]V {
	isWithheld := func(key string, _ V) bool { return p.Text(key) != key }
	for key, value := range original {
		if isWithheld(key, value) {
			shown := maps.Clone(original)
			maps.DeleteFunc(shown, isWithheld)
			return shown
		}
	}
	return original
}

// withoutAddresses replaces whatever looks like an address or a port in free text.
// The checks before each expression save most of the time, since nearly all text has none.
func withoutAddresses(text string) string {
	if strings.Contains(text, "/") {
		text = multiaddrText.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasPrefix(match, "/ip4/ADDRESS/") { // the form that advice spells out
				return match
			}
			return hidden
		})
	}
	if strings.Count(text, ".") >= 2 {
		text = ipv4Text.ReplaceAllLiteralString(text, hidden)
	}
	if strings.Count(text, ":") >= 2 {
		text = ipv6Text.ReplaceAllStringFunc(text, func(match string) string {
			// Eight groups or an elision make an address, whatever label or port clings to it.
			if strings.Count(match, ":") >= 7 || strings.Contains(match, "::") {
				return hidden
			}
			return match
		})
	}
	if strings.Contains(text, ":") {
		text = hostAndPort.ReplaceAllLiteralString(text, hidden)
	}
	if strings.Contains(text, "ort") || strings.Contains(text, "ORT") {
		text = portText.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasPrefix(match, "--") {
				return "--port PORT"
			}
			return match[:len("port")] + " " + hidden
		})
	}
	return text
}
