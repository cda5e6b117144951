package announce

import (
	"fmt"
	"strings"
)

// Fork is the program that a model's servers run. The zero value is Petals, or a fork that is not told apart from it.
type Fork string

// The forks that need a command of their own.
const (
	BloomBee Fork = "bloombee"
	KwaaiNet Fork = "kwaainet"
)

// bloomBeeIndex is where BloomBee 0.1.3 lists its models. Its newer source uses Petals' index.
const bloomBeeIndex = "_bloombee.models"

// ForkOfIndex returns the fork that lists its models under this index key.
func ForkOfIndex(key string) Fork {
	if key == bloomBeeIndex {
		return BloomBee
	}
	return ""
}

// Fork returns the server's fork, if its announcement tells.
func (s *Server) Fork() Fork {
	if s.Version != nil && strings.HasPrefix(*s.Version, "kwaai-") {
		return KwaaiNet
	}
	return ""
}

// BlockFlags returns the flags that make a server of this fork take the blocks from start up to end.
func (f Fork) BlockFlags(start, end int) string {
	if f == KwaaiNet {
		return fmt.Sprintf("--start-block %d --blocks %d", start, end-start)
	}
	return fmt.Sprintf("--block_indices %d:%d", start, end)
}
