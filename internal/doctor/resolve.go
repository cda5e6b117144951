package doctor

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// maxListed is how many candidates an error names.
const maxListed = 10

var addressPart = regexp.MustCompile(`(?i)/(?:p2p|tcp|udp)/`)

// MayName reports whether a target is no peer ID or address, and could be a public name or the end of an ID.
func MayName(target string) bool {
	_, _, err := probe.ParseTarget(target)
	text := p2p.Trim(target)
	return err != nil && text != "" && !strings.HasPrefix(text, "/") && !addressPart.MatchString(text)
}

// Resolve returns the peers that a public name or the end of a peer ID stands for.
func Resolve(r *health.Report, target string) []*health.Peer {
	directory := r.Directory()
	if found := directory.Find(target); len(found) > 0 {
		return found
	}
	return directory.Find(p2p.Trim(target))
}

// Unresolved says, without a full stop, why a name does not stand for one peer, and lists the candidates.
func Unresolved(target string, candidates []*health.Peer) string {
	if len(candidates) == 0 {
		return fmt.Sprintf("No peer of the swarm has %.64q as its name or as the last 6 or more characters of its ID. A whole peer ID, which starts with 12D3 or Qm, can be checked in any case", strings.TrimSpace(target))
	}
	listed := make([]string, min(len(candidates), maxListed))
	for i := range listed {
		p := candidates[i]
		if listed[i] = p.ID; len(p.Servers) > 0 {
			s := &p.Servers[0]
			listed[i] += fmt.Sprintf(" (%s%s of %.64s)", nameAndComma(p), health.DescribeBlocks([]health.Range{s.Range}), s.Model)
		}
	}
	if more := len(candidates) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%.64q fits %d peers. Give one of their IDs: %s", strings.TrimSpace(target), len(candidates), strings.Join(listed, "; "))
}

func nameAndComma(p *health.Peer) string {
	if p.Name == "" {
		return ""
	}
	return sanitize.Clip(p.Name, 40) + ", "
}
