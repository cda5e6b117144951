package fleet

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is a model's number of parameters. Zero means unknown.
type Size int64

const sizeUnits = "KMBT"

var sizePattern = regexp.MustCompile(`^(?:(\d+)X)?(\d+(?:[.,]\d{1,2}|\.\d+)?(?:E\+?\d+)?)([` + sizeUnits + `]?)$`)

// UnmarshalText reads a size as model cards write it: 7B, 1.5b, 494M, 8x7B or 7000000000.
func (s *Size) UnmarshalText(text []byte) error {
	compact := strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(string(text), "_", "")), ""))
	if compact == "" {
		*s = 0
		return nil
	}
	refusal := fmt.Errorf("size %q is not a number of parameters; write it as in 7B or 350M", text)
	parts := sizePattern.FindStringSubmatch(compact)
	if parts == nil {
		return refusal
	}
	count, err := strconv.ParseFloat(strings.Replace(parts[2], ",", ".", 1), 64)
	if err != nil {
		return refusal
	}
	if experts, err := strconv.ParseFloat(parts[1], 64); err == nil {
		count *= experts
	}
	if parts[3] != "" {
		count *= math.Pow(1000, float64(1+strings.Index(sizeUnits, parts[3])))
	}
	// A bare "7" or "405" has lost its unit.
	if count < 1e4 || count > 1e15 {
		return refusal
	}
	*s = Size(math.Round(count))
	return nil
}

// String gives the size as in "7.2B", or nothing if it is unknown.
func (s Size) String() string {
	if s <= 0 {
		return ""
	}
	count, unit := float64(s), ""
	for _, larger := range sizeUnits {
		if count < 999.95 {
			break
		}
		count, unit = count/1000, string(larger)
	}
	return strconv.FormatFloat(math.Round(count*10)/10, 'f', -1, 64) + unit
}
