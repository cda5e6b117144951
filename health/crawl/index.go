package crawl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// maxRepository is the length in bytes of the longest indexed repository that is kept.
const maxRepository = 2048

var (
	errOversized    = errors.New("the value is over the limit of 64 KiB")
	errNoDictionary = errors.New("the key holds a plain value, or an entry without a subkey")
)

// candidate is a model that the index offers, or that an earlier crawl listed.
type candidate struct {
	seen.ModelReading
	// Anyone can flood the index. Under a limit, models that had servers come first, then those on several nodes.
	served, replicated bool
}

func (c *candidate) rank() int {
	switch {
	case c.served:
		return 0
	case c.replicated:
		return 1
	default:
		return 2
	}
}

// chooseModels fills the reading with the models to look for, and returns them from the most important.
func (cr *crawl) chooseModels() []*seen.ModelReading {
	var models []seen.ModelReading
	keys := 0
	for _, spec := range cr.config.Models {
		models, keys = append(models, seen.ModelReading{ModelSpec: spec, Official: true}), keys+spec.NumBlocks
	}
	candidates := cr.candidates(models)
	for _, c := range candidates {
		if len(models) == seen.MaxModels || keys+c.NumBlocks > seen.MaxKeys {
			continue
		}
		models, keys = append(models, c.ModelReading), keys+c.NumBlocks
	}
	if left := len(cr.config.Models) + len(candidates) - len(models); left > 0 {
		cr.limit(seen.Limit{Kind: seen.LimitOfModels, Count: left})
	}
	priority := make(map[string]int, len(models))
	for i, m := range models {
		priority[m.Prefix] = i
	}
	slices.SortFunc(models[len(cr.config.Models):], func(a, b seen.ModelReading) int {
		return cmp.Or(b.NumBlocks-a.NumBlocks, cmp.Compare(a.Prefix, b.Prefix))
	})
	cr.reading.Models = models
	byPriority := make([]*seen.ModelReading, len(models))
	for i := range models {
		byPriority[priority[models[i].Prefix]] = &models[i]
	}
	return byPriority
}

// candidates returns the models that are not configured, from the most deserving.
// It notes in the configured ones which index lists them.
func (cr *crawl) candidates(configured []seen.ModelReading) []*candidate {
	if cr.config.OnlyConfigured {
		return nil
	}
	byPrefix := cr.readIndexes()
	for _, m := range cr.previous.Models {
		c := byPrefix[m.Prefix]
		announced := slices.ContainsFunc(m.Records, func(r seen.Record) bool { return r.Expiry > cr.swarmTime() })
		if c == nil && !m.Official && (announced || cr.reading.Time.Sub(m.LastSeen) < cr.config.ForgetAfter) {
			c = &candidate{ModelReading: seen.ModelReading{ModelSpec: m.ModelSpec, IndexKey: m.IndexKey, LastSeen: m.LastSeen}}
			byPrefix[m.Prefix] = c
		}
		if c != nil {
			c.served = len(m.Records) > 0
		}
	}
	for i, m := range configured {
		if c := byPrefix[m.Prefix]; c != nil {
			configured[i].IndexKey = c.IndexKey
		}
		delete(byPrefix, m.Prefix)
	}
	candidates := make([]*candidate, 0, len(byPrefix))
	for _, c := range byPrefix {
		candidates = append(candidates, c)
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(a.rank()-b.rank(), a.NumBlocks-b.NumBlocks, cmp.Compare(a.Prefix, b.Prefix))
	})
	return candidates
}

func (cr *crawl) readIndexes() map[string]*candidate {
	cr.search.Get(cr.config.IndexKeys)
	byPrefix := map[string]*candidate{}
	var tooLong []string
	for _, key := range cr.config.IndexKeys {
		for _, entry := range cr.search.Result(key).Entries {
			indexed, err := parseIndexEntry(entry)
			switch {
			case err != nil:
				cr.skip(key, entry.Subkey, err.Error())
			case indexed.NumBlocks > seen.MaxBlocks:
				tooLong = append(tooLong, entry.Subkey)
			case byPrefix[entry.Subkey] == nil:
				spec := seen.ModelSpec{Prefix: entry.Subkey, NumBlocks: int(indexed.NumBlocks)}
				if len(indexed.Repository) <= maxRepository {
					spec.Repository = indexed.Repository
				}
				byPrefix[entry.Subkey] = &candidate{ModelReading: seen.ModelReading{ModelSpec: spec, IndexKey: key, LastSeen: cr.reading.Time}, replicated: entry.Replicas > 1}
			}
		}
	}
	if len(tooLong) > 0 {
		cr.limit(seen.Limit{Kind: seen.LimitOfModelLength, Count: len(tooLong), Example: tooLong[0]})
	}
	return byPrefix
}

func parseIndexEntry(entry dht.Entry) (announce.Model, error) {
	if err := cmp.Or(checkEntry(entry), announce.CheckPrefix(entry.Subkey)); err != nil {
		return announce.Model{}, err
	}
	return announce.ParseModel(entry.Value)
}

func checkEntry(entry dht.Entry) error {
	switch {
	case entry.Subkey == "":
		return errNoDictionary
	case entry.Value == nil:
		return errOversized
	}
	return nil
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
