package redact

import (
	"regexp"
	"strings"
)

const hidden = "[hidden]"

var (
	multiaddrText = regexp.MustCompile(`(?i)/(?:ip[46]|dns[46]?|dnsaddr)/[^\s"',;)\]}]*[^\s"',;)\]}.:]`)
	ipv4Text      = regexp.MustCompile(`\d{1,3}(?:\.\d{1,3}){3,}`)
	// ipv6Text also matches times and hardware addresses, which stay.
	ipv6Text = regexp.MustCompile(`(?i)[0-9a-f]*(?::[0-9a-f]*){2,}`)
	// hostAndPort takes a host's name for an address only beside a port. Without one it is a contributor's website.
	hostAndPort = regexp.MustCompile(`(?i)(?:\[\[hidden\]\]|\[hidden\]|\b(?:[a-z0-9-]+\.)+[a-z]{2,}):\d{1,5}\b`)
	portText    = regexp.MustCompile(`(?i)(--|\b)(port)[ =][1-9]\d{0,4}\b`)
)

// namedServer is how the sentences that history schema 1 stored name a server: “name” (…abcdef).
var namedServer = regexp.MustCompile(`“[^“”]*” \((…[^()]*)\)`)

// absentServer is how an alert names a server whose ID is not known.
var absentServer = regexp.MustCompile(`\bServer “[^“”]*”`)

// withoutNames leaves such servers their short IDs, if they have them.
func withoutNames(text string) string {
	if !strings.Contains(text, "“") {
		return text
	}
	return absentServer.ReplaceAllString(namedServer.ReplaceAllString(text, "$1"), "Server [hidden]")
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
	if strings.Count(text, ".") >= 3 {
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
