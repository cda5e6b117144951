package health

import (
	"fmt"
	"strings"
)

// Headline sums up the watched models: the worst verdict among them, and one sentence such as
// "2 of 3 models are usable; X lacks blocks 40–47." With no model the verdict is Unknown. It ignores staleness.
func (r *Report) Headline() (Verdict, string) {
	const named = 2 // models whose trouble the sentence tells
	var (
		watched, usable int
		only            *Model
		troubles        []string
	)
	verdict := Healthy
	for _, worse := range []Verdict{Broken, Unknown, Degraded} {
		for i := range r.Models {
			if m := &r.Models[i]; m.Watched && m.Verdict == worse {
				if troubles = append(troubles, m.trouble()); len(troubles) == 1 {
					verdict = worse
				}
			}
		}
	}
	for i := range r.Models {
		if m := &r.Models[i]; m.Watched {
			if watched, only = watched+1, m; m.Whole() {
				usable++
			}
		}
	}
	if len(troubles) > named {
		troubles = append(troubles[:named], fmt.Sprintf("and %d more", len(troubles)-named))
	}
	switch {
	case watched == 0:
		return Unknown, "The swarm lists no model."
	case watched == 1 && verdict == Healthy:
		return verdict, only.ShortName + " is usable."
	case watched == 1:
		return verdict, troubles[0] + "."
	case verdict == Healthy:
		return verdict, fmt.Sprintf("All %d models are usable.", watched)
	case usable == 1:
		return verdict, fmt.Sprintf("1 of %d models is usable; %s.", watched, strings.Join(troubles, "; "))
	default:
		return verdict, fmt.Sprintf("%d of %d models are usable; %s.", usable, watched, strings.Join(troubles, "; "))
	}
}

func (m *Model) trouble() string {
	switch {
	case m.Verdict == Degraded:
		return m.ShortName + " depends on capped relays"
	case m.Verdict == Unknown:
		return m.ShortName + " could not be read in full"
	case m.Count(Online) == 0:
		return m.ShortName + " has no online server"
	default:
		return m.ShortName + " lacks " + DescribeBlocks(m.Missing)
	}
}
