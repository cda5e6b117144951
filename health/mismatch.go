package health

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// maxListings is how many index entries that differ from a model are kept for it.
const maxListings = 4

// Listing is an index's entry for a model.
type Listing struct {
	ModelSpec
	IndexKey string `json:"index_key"`
}

// listings returns the index entries that may contradict a model: those under its prefix that say something else,
// and for a configured one that is not indexed, those that it may have been meant for.
func listings(m *ModelReading, indexed map[string][]Listing) []Listing {
	var list []Listing
	for _, l := range indexed[m.Prefix] {
		if l.NumBlocks != m.NumBlocks || !sameWeights(l.Repository, m.Repository) {
			list = append(list, l)
		}
	}
	if m.Official && indexed[m.Prefix] == nil {
		for _, others := range indexed {
			if resembles(m.ModelSpec, others[0].ModelSpec) {
				list = append(list, others[0])
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Listing) int { return strings.Compare(a.Prefix, b.Prefix) })
	return list[:min(len(list), maxListings)]
}

// noteListings gives each model of the reading its Listings.
func (cr *crawl) noteListings() {
	if cr.config.OnlyConfigured {
		return
	}
	indexed := map[string][]Listing{}
	for _, key := range cr.config.IndexKeys {
		for _, entry := range cr.search.Result(key).Entries {
			if m, err := parseIndexEntry(entry); err == nil && m.NumBlocks <= maxBlocks && len(m.Repository) <= maxRepository {
				spec := ModelSpec{Prefix: entry.Subkey, NumBlocks: int(m.NumBlocks), Repository: m.Repository}
				indexed[entry.Subkey] = append(indexed[entry.Subkey], Listing{spec, key})
			}
		}
	}
	for i := range cr.reading.Models {
		cr.reading.Models[i].Listings = listings(&cr.reading.Models[i], indexed)
	}
}

// essence reduces a prefix, a name or a repository to what Petals keeps of it when it derives a prefix.
func essence(name string) string {
	if address, err := url.Parse(name); err == nil && address.Host != "" {
		name = address.Path
	}
	name = strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(path.Base(name)))
	return strings.TrimSuffix(strings.TrimSuffix(name, "-hf"), "-petals")
}

// sameWeights ignores the account, as Petals does: copies of a repository serve one model.
func sameWeights(a, b string) bool { return a == "" || b == "" || essence(a) == essence(b) }

func resembles(configured, indexed ModelSpec) bool {
	for _, ours := range []string{configured.Prefix, configured.Repository} {
		for _, theirs := range []string{indexed.Prefix, indexed.Repository} {
			if ours != "" && theirs != "" && essence(ours) == essence(theirs) {
				return true
			}
		}
	}
	return false
}

// judgeMismatch compares what the configuration, the indexes and the servers say that the model is.
// While its length is in dispute, it is broken only if a block that both sides have is missing.
func (m *Model) judgeMismatch(reading *ModelReading, peers *peerSet) {
	source := "The index " + reading.IndexKey
	if m.Official {
		source = "The configuration"
	}
	for _, l := range reading.Listings {
		switch {
		case l.Prefix != m.Prefix && len(m.Servers) == 0:
			f := finding.New(finding.ModelMismatch, "No server uses the configured prefix %s. The index lists a model of that name under the prefix %s, with %d blocks.",
				m.Prefix, l.Prefix, l.NumBlocks)
			f.Advice = fmt.Sprintf("If that is the model, name it by its DHT prefix: --model %s:%d. Otherwise its own servers are gone.", l.Prefix, l.NumBlocks)
			m.Findings = slices.DeleteFunc(m.Findings, func(f finding.Finding) bool { return f.Code == finding.BlocksMissing })
			m.Disputed = true
			if f = m.note(f); m.Verdict == Broken {
				m.Cause = &f
			}
			return
		case l.Prefix != m.Prefix:
		case l.NumBlocks != m.NumBlocks:
			m.disputeLength(l.NumBlocks, fmt.Sprintf("%s gives %s %d blocks, and the index %s gives it %d.", source, m.Prefix, m.NumBlocks, l.IndexKey, l.NumBlocks))
			return
		default:
			f := finding.New(finding.ModelMismatch, "%s and the index %s name different repositories for %s: %.100s and %.100s.",
				source, l.IndexKey, m.Prefix, path.Base(reading.Repository), path.Base(l.Repository))
			f.Severity, f.Advice = finding.Warning, "Check which weights the servers have loaded. Two models must not share one --dht_prefix."
			m.note(f)
		}
	}
	for _, s := range m.Servers {
		if s.Info.EndBlock == nil || *s.Info.EndBlock <= int64(m.NumBlocks) || s.State == Offline {
			continue
		}
		last := *s.Info.EndBlock - 1
		if m.Official && reading.IndexKey == "" && last < maxBlocks && s.State == Online { // nothing else speaks for the configured length
			m.disputeLength(int(last)+1, fmt.Sprintf("%s gives %s %d blocks, and server %s serves blocks up to %d.", source, m.Prefix, m.NumBlocks, finding.ShortID(s.PeerID), last))
			return
		}
		f := finding.New(finding.ModelMismatch, "It announces blocks up to %d of %s, which has %d.", last, m.Prefix, m.NumBlocks)
		f.Severity, f.Model = finding.Warning, m.Prefix
		f.Advice = "Check which model it has loaded. Two models must not share one --dht_prefix."
		p := peers.get(s.PeerID)
		p.Findings = append(p.Findings, f)
	}
}

func (m *Model) disputeLength(other int, summary string) {
	f := finding.New(finding.ModelMismatch, "%s", summary)
	if m.Official {
		f.Advice = fmt.Sprintf("Set the length to num_hidden_layers in the model's config.json, as in --model %s:%d. "+
			"If the configured one is right, some server runs another model under this --dht_prefix.", m.Prefix, other)
	}
	f = m.note(f)
	missing := m.Missing
	if m.Missing = nil; len(missing) > 0 {
		m.Findings = slices.DeleteFunc(m.Findings, func(f finding.Finding) bool { return f.Code == finding.BlocksMissing })
	}
	for _, r := range missing {
		if r.Start < other {
			m.Missing = append(m.Missing, Range{r.Start, min(r.End, other)})
		}
	}
	if m.Disputed = true; len(m.Missing) > 0 {
		m.Cause = new(m.note(m.missingFinding()))
	} else {
		m.Verdict, m.Cause = Unknown, &f
	}
	m.Missing = missing
}
