package templates

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/announce"
)

// The words that stand in a command for what the monitor does not know or may not show.
const (
	modelPlaceholder = "PATH_TO_MODEL"
	peersPlaceholder = "INITIAL_PEER_ADDRESS"
	ipPlaceholder    = "YOUR_PUBLIC_IP"
)

// routerPort is the port that RouterCommand suggests. Any free one will do.
const routerPort = "31330"

// RunServerCommand returns a shell command that starts a server for some blocks of a model, with the program that its others run.
// Whatever the swarm calls the model, the name stays one argument and is never taken for an option.
func RunServerCommand(m *health.Model, blocks health.Range, initialPeers []string) string {
	if m.Fork == announce.KwaaiNet {
		return "kwaainet shard serve " + m.Fork.BlockFlags(blocks.Start, blocks.End)
	}
	program := "petals"
	if m.Fork == announce.BloomBee {
		program = "bloombee"
	}
	prefix := "--dht_prefix " + shellWord(m.Prefix)
	if strings.HasPrefix(m.Prefix, "-") {
		prefix = "--dht_prefix=" + shellWord(m.Prefix)
	}
	// Without --initial_peers the server would join the public swarm.
	peers := []string{peersPlaceholder}
	if len(initialPeers) > 0 {
		peers = nil
		for _, addr := range initialPeers {
			peers = append(peers, shellWord(addr))
		}
	}
	return strings.Join([]string{
		"python -m " + program + ".cli.run_server " + shellWord(modelArgument(m)),
		prefix,
		m.Fork.BlockFlags(blocks.Start, blocks.End),
		"--identity_path server.id",
		"--initial_peers " + strings.Join(peers, " \\\n    "),
	}, " \\\n  ")
}

// RouterCommand is RunServerCommand for a server whose port is forwarded to it.
func RouterCommand(m *health.Model, blocks health.Range, initialPeers []string) string {
	command := RunServerCommand(m, blocks, initialPeers)
	if m.Fork == announce.KwaaiNet {
		return "kwaainet config set port " + routerPort + "\nkwaainet config set public_ip " + ipPlaceholder + "\n" + command
	}
	return command + " \\\n  --port " + routerPort + " --public_ip " + ipPlaceholder
}

// modelArgument returns the name by which Petals downloads the model, if it can.
func modelArgument(m *health.Model) string {
	name := strings.TrimSuffix(strings.TrimPrefix(m.Repository, "https://huggingface.co/"), "/")
	if !hubName.MatchString(name) {
		return modelPlaceholder
	}
	return name
}

var bareWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text as one word. A character that cannot be seen is spelled out, so that what is read is what runs.
func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	var word strings.Builder
	for _, r := range text {
		switch {
		case r == '\'':
			word.WriteString(`'"'"'`)
		case r == '\\': // fish, unlike sh, has escapes inside single quotes
			word.WriteString(`'"\\"'`)
		case unicode.IsPrint(r):
			word.WriteRune(r)
		default:
			word.WriteString(`'$'`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&word, `\%03o`, b)
			}
			word.WriteString(`''`)
		}
	}
	return "'" + word.String() + "'"
}
