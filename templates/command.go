package templates

import (
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// The words that stand in a command for what the monitor does not know or may not show.
const (
	modelPlaceholder = dialect.ModelPlaceholder
	peersPlaceholder = dialect.PeersPlaceholder
	ipPlaceholder    = dialect.IPPlaceholder
	routerPort       = dialect.RouterPort
)

// RunServerCommand returns a shell command that starts a server for some blocks of a model, with the program that its others run.
func RunServerCommand(m *health.Model, blocks health.Range, initialPeers []string) string {
	return m.Speaks().Command(joinOf(m, blocks, initialPeers))
}

// RouterCommand is RunServerCommand for a server whose port is forwarded to it.
func RouterCommand(m *health.Model, blocks health.Range, initialPeers []string) string {
	join := joinOf(m, blocks, initialPeers)
	join.BehindRouter = true
	return m.Speaks().Command(join)
}

func joinOf(m *health.Model, blocks health.Range, initialPeers []string) dialect.Join {
	return dialect.Join{Prefix: m.Prefix, Repository: m.Repository, Span: dialect.Span(blocks), InitialPeers: initialPeers}
}

func modelArgument(m *health.Model) string { return dialect.ModelArgument(m.Repository) }
