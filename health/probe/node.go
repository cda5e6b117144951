package probe

import (
	"context"
	"errors"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// ExplainNode returns the findings about a node's conduct in a search. An initial peer that does not connect
// gets one for each address. Any other node that does not is simply gone, which is normal.
func ExplainNode(n dht.Node) []finding.Finding {
	var findings []finding.Finding
	dialErr, unconnected := errors.AsType[*p2p.DialError](n.Err)
	switch {
	case n.Err == nil:
	case n.Initial && !n.Answered && unconnected:
		for _, a := range dialErr.Attempts {
			cause := explainAttempt(a)
			f := finding.New(finding.BootstrapDown, "Bootstrap peer %s cannot be reached. %s", finding.ShortID(n.ID.String()), cause.Summary)
			f.Address, f.Detail = cause.Address, cause.Detail
			findings = append(findings, f)
		}
	case n.Initial && !n.Answered:
		findings = append(findings, explainSilentBootstrap(n.ID.String(), n.Err))
	case isAny(n.Err, wire.ErrMalformed, wire.ErrTooLarge):
		findings = append(findings, withDetail(finding.New(finding.ReplyInvalid, "Its DHT replies break the protocol or the size limit."), n.Err))
	case errors.Is(n.Err, context.DeadlineExceeded):
		f := explainCall("some DHT calls", n.Err)
		f.Severity = finding.Warning
		findings = append(findings, f)
	}
	for i := range findings {
		findings[i].PeerID = n.ID.String()
	}
	return findings
}

func explainSilentBootstrap(id string, err error) finding.Finding {
	fault := "breaks off DHT calls or answers them with nonsense"
	switch _, refused := errors.AsType[p2p.RemoteError](err); {
	case refused:
		fault = "refuses DHT calls"
	case errors.Is(err, p2p.ErrUnsupported):
		fault = "is not a hivemind DHT node, or runs in client mode"
	case errors.Is(err, context.DeadlineExceeded):
		fault = "never answers DHT calls"
	}
	return withDetail(finding.New(finding.BootstrapNotAnswering, "Bootstrap peer %s connects, and %s.", finding.ShortID(id), fault), err)
}
