package p2p

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// logPrefix is what Petals and hivemind print before a list of addresses.
	logPrefix = regexp.MustCompile(`(?is)^.*(?:running a server on|initial[ _-]peers[:=]?)`)
	// pythonRepr opens a Multiaddr as Python prints one inside a list.
	pythonRepr    = regexp.MustCompile(`<Multiaddr\b`)
	startsAddress = regexp.MustCompile(`(?i)^/(?:ip(?:v?[46])?|dns[46]?|dnsaddr)/`)
	shortID       = regexp.MustCompile(`^(?:…|\.{2,3})?[1-9A-HJ-NP-Za-km-z]{6}$`)
)

// SplitAddresses cuts pasted text into addresses for ParseAddress. It takes Python's lists and whole log lines.
// The pieces of an address that has a stray space stay together, so that the error can name the space.
func SplitAddresses(text string) []string {
	text = pythonRepr.ReplaceAllString(logPrefix.ReplaceAllString(text, ""), "")
	var addrs []string
	for _, piece := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		switch piece, last := Trim(piece), len(addrs)-1; {
		case piece == "":
		case last >= 0 && !startsAddress.MatchString(piece) && isUnfinished(addrs[last]):
			addrs[last] += " " + piece
		default:
			addrs = append(addrs, piece)
		}
	}
	return addrs
}

func isUnfinished(addr string) bool {
	if !strings.HasPrefix(addr, "/") || len(addr) > maxAddressText {
		return false
	}
	_, _, err := ParseAddress(strings.ReplaceAll(addr, " ", ""))
	return err != nil
}

// IsShortID reports whether text looks like the end of a peer ID, as logs and pages print it.
func IsShortID(text string) bool {
	return shortID.MatchString(text) && strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLower(r) })
}
