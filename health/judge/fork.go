package judge

import (
	"cmp"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// fork returns the program that most of the model's servers run, or else the one whose index lists it.
func (m *Model) fork(indexKey string, trials seen.ModelTrials) announce.Fork {
	counts := map[announce.Fork]int{}
	for _, s := range m.Servers {
		var byReply announce.Fork
		if trials.Servers[s.PeerID].ExtraTensors {
			byReply = announce.BloomBee
		}
		fork := cmp.Or(s.Info.Fork(), byReply)
		if counts[fork]++; fork != "" && 2*counts[fork] > len(m.Servers) {
			return fork
		}
	}
	return announce.ForkOfIndex(indexKey)
}

// blocksPerSecond returns how many blocks a server says that it takes one token through in a second, or 0 if it does not say.
func (s *Server) blocksPerSecond(numBlocks int) float64 {
	switch {
	case s.Info.InferenceRPS != nil:
		return *s.Info.InferenceRPS
	case s.Info.Fork() == announce.KwaaiNet: // its throughput is the speed of decoding with the whole model
		return s.Info.Throughput * float64(numBlocks)
	default:
		return 0
	}
}
