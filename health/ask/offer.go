package ask

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/sizing"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// maxMemory is far above any GPU's, in GiB, and below any figure in MiB that is given by mistake.
const maxMemory = 1000

var typedMemory = regexp.MustCompile(`^(\d+(?:[.,]\d{1,2}|\.\d+)?)\s*(g|gb|gib|mb|mib)?$`)

// ParseOffer reads an offer as it is typed. The memory can have a decimal comma and a unit, as in "23,7 GB" or "24576MiB".
func ParseOffer(count, memory, quantisation string) (Offer, error) {
	offer := Offer{Quantisation: sizing.Quantisation(strings.ToLower(strings.TrimSpace(quantisation)))}
	if count = strings.TrimSpace(count); count != "" {
		offer.Blocks, _ = strconv.Atoi(count) // what is no number is out of range too
		if offer.Blocks == 0 {
			offer.Blocks = -1
		}
	}
	if memory = strings.ToLower(sanitize.Words(memory)); memory == "" {
		return offer, nil
	}
	if match := typedMemory.FindStringSubmatch(memory); match != nil {
		offer.Memory, _ = strconv.ParseFloat(strings.Replace(match[1], ",", ".", 1), 64) // too large a number is refused below
		// Makers write GB for GiB.
		if strings.HasPrefix(match[2], "m") {
			offer.Memory /= 1024
		}
	}
	if offer.Memory <= 0 || offer.Memory > maxMemory {
		return Offer{}, errors.New("the GPU's memory must be a number of GiB up to 1,000, such as 24")
	}
	return offer, nil
}
