package p2p

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// maxAddressText is the length in bytes of the longest address that is read.
const maxAddressText = 1024

var (
	// runTogether finds where a second address starts after the peer ID of a first.
	runTogether = regexp.MustCompile(`(/p2p/\w+)[,;]?(/(?:ip[46]?|dns[46]?|dnsaddr)/)`)
	// twoIDs finds a peer ID right after another. Only a relay's address has two, with /p2p-circuit between them.
	twoIDs      = regexp.MustCompile(`/p2p/\w+(/p2p/\w+)`)
	peerIDs     = regexp.MustCompile(`/p2p/([^/]+)`)
	hostAndPort = regexp.MustCompile(`^(?:\w+://)?([\w.-]+):(\d+)/?$`)
	dottedQuad  = regexp.MustCompile(`^\d+\.\d+\.\d+\.\d+$`)
	spellings   = strings.NewReplacer("/ipv4/", "/ip4/", "/ipv6/", "/ip6/")
)

// ParseAddress reads a pasted multiaddr that ends in a peer ID. The address that it returns lacks that end.
// Its error names the mistake, and offers the correction where there is one.
func ParseAddress(text string) (peer.ID, ma.Multiaddr, error) {
	if len(text) > maxAddressText {
		return "", nil, fmt.Errorf("it is over %d bytes long", maxAddressText)
	}
	text = lowerProtocols(Trim(text))
	if err := commonMistake(text); err != nil {
		return "", nil, err
	}
	full, err := ma.NewMultiaddr(text)
	if err != nil {
		for _, match := range peerIDs.FindAllStringSubmatch(text, -1) {
			if _, err := peer.Decode(match[1]); err != nil {
				return "", nil, errors.New("its peer ID is cut short or mistyped; a whole one has 52 characters from 12D3, or 46 from Qm")
			}
		}
		_, cause, _ := strings.Cut(err.Error(), `": `) // the library's message starts by quoting the text
		return "", nil, errors.New("it is not a multiaddr: " + strings.TrimSpace(cause))
	}
	addr, id := peer.SplitAddr(full)
	switch {
	case id == "":
		return "", nil, fmt.Errorf("it lacks the peer ID; use %s/p2p/PEER_ID", full)
	case len(addr) == 0 || addr[0].Code() == ma.P_TCP || addr[0].Code() == ma.P_UDP:
		return "", nil, fmt.Errorf("it has no host; use /ip4/ADDRESS/tcp/PORT/p2p/%s", id)
	}
	hasPort := addr[0].Code() == ma.P_DNSADDR
	for _, part := range addr {
		switch code, value := part.Code(), part.Value(); {
		case (code == ma.P_IP4 && value == "0.0.0.0") || (code == ma.P_IP6 && value == "::"):
			return "", nil, fmt.Errorf("%s is for listening and cannot be dialled; put the machine's own address in its place", value)
		case (code == ma.P_TCP || code == ma.P_UDP) && value == "0":
			return "", nil, errors.New("port 0 asks for any free port and cannot be dialled; use the port that the peer prints when it starts")
		case code == ma.P_TCP || code == ma.P_UDP:
			hasPort = true
		}
	}
	if !hasPort {
		return "", nil, fmt.Errorf("it has no port; use %s/tcp/PORT/p2p/%s", addr, id)
	}
	return id, addr, nil
}

// Trim removes what comes along when an address or a peer ID is copied out of a log, a list or a document.
func Trim(text string) string {
	return strings.TrimFunc(pythonRepr.ReplaceAllString(text, ""), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\uFEFF\u200B'\"`“”‘’[]<>,;\\", r)
	})
}

// lowerProtocols leaves the values alone: a peer ID's case matters.
func lowerProtocols(text string) string {
	parts := strings.Split(text, "/")
	for i, part := range parts {
		if lower := strings.ToLower(part); ma.ProtocolWithName(lower).Code != 0 {
			parts[i] = lower
		}
	}
	return strings.Join(parts, "/")
}

func commonMistake(text string) error {
	joined := strings.Join(strings.Fields(text), "")
	parts := strings.Split(joined, "/")
	switch {
	case runTogether.MatchString(joined):
		return fmt.Errorf("it is two addresses run together; give them apart: %s", runTogether.ReplaceAllString(joined, "$1 $2"))
	case joined != text:
		if _, _, err := ParseAddress(joined); err != nil { // the correction would not work
			return err
		}
		return fmt.Errorf("it has a stray space; use %s", joined)
	case twoIDs.MatchString(text):
		return fmt.Errorf("it has two peer IDs in a row; keep one, as in %s", twoIDs.ReplaceAllString(text, "$1"))
	case IsShortID(text):
		return errors.New("it looks like the end of a peer ID; use the whole address that the peer prints when it starts, /ip4/ADDRESS/tcp/PORT/p2p/PEER_ID")
	case isPeerID(text):
		return fmt.Errorf("it is a peer ID without an address; use /ip4/ADDRESS/tcp/PORT/p2p/%s", text)
	case hostAndPort.MatchString(text):
		match := hostAndPort.FindStringSubmatch(text)
		return fmt.Errorf("it is a host and port, not a multiaddr; use /%s/%s/tcp/%s/p2p/PEER_ID", hostProtocol(match[1]), match[1], match[2])
	case len(parts) > 2 && parts[0] != "":
		return fmt.Errorf("it lacks the leading slash; use /%s", text)
	case spellings.Replace(text) != text:
		return fmt.Errorf("the protocols are spelt ip4 and ip6; use %s", spellings.Replace(text))
	case len(parts) > 2 && (parts[1] == "ip" || (parts[1] == "ip4" && hostProtocol(parts[2]) != "ip4")):
		wrong := parts[1]
		parts[1] = hostProtocol(parts[2])
		return fmt.Errorf("it has /%s/ where /%s/ belongs; use %s", wrong, parts[1], strings.Join(parts, "/"))
	}
	return nil
}

func isPeerID(text string) bool {
	_, err := peer.Decode(text)
	return err == nil
}

func hostProtocol(host string) string {
	switch {
	case strings.Contains(host, ":"):
		return "ip6"
	case dottedQuad.MatchString(host) || !strings.ContainsFunc(host, unicode.IsLetter):
		return "ip4"
	default:
		return "dns"
	}
}
