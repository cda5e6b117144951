package finding_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// The lists are from the argument parsers of Petals' run_dht and of KwaaiNet's start command.
func TestAdviceNamesOnlyFlagsOfThePeersProgram(t *testing.T) {
	ofAnyPeer := []finding.Code{
		finding.NoAddress, finding.PrivateAddressOnly, finding.DNSFailed, finding.PortClosed, finding.DialTimeout, finding.DialFailed,
		finding.NotLibp2p, finding.WrongPeerID, finding.RelayUnreachable, finding.RelayNoReservation, finding.RelayLimited,
		finding.RPCTimeout, finding.RPCError, finding.ClockSkew, finding.UnreachableByOthers, finding.LinkSlow,
	}
	ofServers := []finding.Code{
		finding.WaitingForRelay, finding.BlocksNotServed, finding.NotAnnouncing, finding.ExpiryImplausible,
		finding.RelayUnneeded, finding.JoiningStuck, finding.ModelMismatch, finding.CacheFull, finding.InferenceSlow,
		finding.InferenceError, finding.InferenceTimeout, finding.InferenceInvalid, finding.InferenceMissing,
	}
	for program, c := range map[finding.Program]struct {
		codes []finding.Code
		flags []string
	}{
		finding.BootstrapPeer: {ofAnyPeer, []string{"--host_maddrs", "--announce_maddrs", "--identity_path", "--initial_peers"}},
		finding.KwaaiNetNode: {slices.Concat(ofAnyPeer, ofServers), []string{
			"--model", "--blocks", "--port", "--public-ip", "--announce-addr", "--identity-key", "--dial-private", // the last is the monitor's
		}},
	} {
		for _, code := range c.codes {
			advice := finding.New(code, "").For(program).Advice
			for _, flag := range regexp.MustCompile(`--[\w-]+`).FindAllString(advice, -1) {
				if !slices.Contains(c.flags, flag) {
					t.Errorf("program %d has no %s, which %s advises: %s", program, flag, code, advice)
				}
			}
		}
	}
}
