package probe

import (
	"context"
	"errors"
	"slices"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// ExplainNode returns the findings about a node's conduct in a search. An initial peer that does not connect
// gets one for each address: NotChecked if none was really dialled. Any other node that does not is simply gone, which is normal.
func ExplainNode(n dht.Node) []finding.Finding {
	var findings []finding.Finding
	dialErr, unconnected := errors.AsType[*p2p.DialError](n.Err)
	switch {
	case n.Err == nil:
	case n.Initial && !n.Answered && unconnected:
		for _, a := range dialErr.Attempts {
			findings = append(findings, explainBootstrapAddress(n.ID.String(), a))
		}
		// It is down if some address was dialled in vain, and our own trouble spoiled no dial that might have worked.
		if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == finding.BootstrapDown }) &&
			!slices.ContainsFunc(dialErr.Attempts, func(a p2p.Attempt) bool { return ourFault(a.Err) }) {
			findings = slices.DeleteFunc(findings, untried)
		} else {
			findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return !untried(f) })
		}
	case n.Initial && !n.Answered && ourFault(n.Err):
		findings = append(findings, withDetail(uncheckedBootstrap(n.ID.String(), explainCall("DHT calls", n.Err)), n.Err))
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

// explainBootstrapAddress says why one address of an initial peer gave no connection.
func explainBootstrapAddress(id string, a p2p.Attempt) finding.Finding {
	cause := explainAttempt(a)
	if untried(cause) {
		return uncheckedBootstrap(id, cause)
	}
	f := finding.New(finding.BootstrapDown, "Bootstrap peer %s cannot be reached. %s", finding.ShortID(id), cause.Summary)
	f.Address, f.Detail = cause.Address, cause.Detail
	return f
}

func uncheckedBootstrap(id string, cause finding.Finding) finding.Finding {
	f := finding.New(finding.NotChecked, "Bootstrap peer %s was not checked. %s", finding.ShortID(id), cause.Summary)
	f.Advice, f.Address, f.Detail = cause.Advice, cause.Address, cause.Detail
	return f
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
