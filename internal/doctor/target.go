package doctor

import (
	"regexp"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// WholeIDHint follows the refusal of a name.
const WholeIDHint = "A whole peer ID, which starts with 12D3 or Qm, can be checked even if the swarm does not list it."

var addressPart = regexp.MustCompile(`(?i)/(?:p2p|tcp|udp)/`)

// MayName reports whether a target is no peer ID or address, and could be a public name or the end of an ID.
func MayName(target string) bool {
	_, _, err := probe.ParseTarget(target)
	text := p2p.Trim(target)
	return err != nil && text != "" && !strings.HasPrefix(text, "/") && !addressPart.MatchString(text)
}
