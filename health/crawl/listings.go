package crawl

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

// maxListings is how many index entries that differ from a model are kept for it.
const maxListings = 4

// listings returns the index entries that may contradict a model: those under its prefix that say something else,
// and for a configured one that is not indexed, those that it may have been meant for.
func listings(m *seen.ModelReading, indexed map[string][]seen.Listing) []seen.Listing {
	var list []seen.Listing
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
	slices.SortStableFunc(list, func(a, b seen.Listing) int { return strings.Compare(a.Prefix, b.Prefix) })
	return list[:min(len(list), maxListings)]
}

// noteListings gives each model of the reading its Listings.
func (cr *crawl) noteListings() {
	if cr.config.OnlyConfigured {
		return
	}
	indexed := map[string][]seen.Listing{}
	for _, key := range cr.config.IndexKeys {
		for _, entry := range cr.search.Result(key).Entries {
			if m, err := parseIndexEntry(entry); err == nil && m.NumBlocks <= seen.MaxBlocks && len(m.Repository) <= maxRepository {
				spec := seen.ModelSpec{Prefix: entry.Subkey, NumBlocks: int(m.NumBlocks), Repository: m.Repository}
				indexed[entry.Subkey] = append(indexed[entry.Subkey], seen.Listing{ModelSpec: spec, IndexKey: key})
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

func resembles(configured, indexed seen.ModelSpec) bool {
	for _, ours := range []string{configured.Prefix, configured.Repository} {
		for _, theirs := range []string{indexed.Prefix, indexed.Repository} {
			if ours != "" && theirs != "" && essence(ours) == essence(theirs) {
				return true
			}
		}
	}
	return false
}
