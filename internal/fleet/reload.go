package fleet

import "slices"

// claims lets the Fleet that replaces this one know its backends again, by name or else by URL.
func (f *Fleet) claims() []claim {
	byName, byPlace := map[string]string{}, map[string]string{}
	if report := f.Report(); report != nil {
		for _, b := range report.Backends {
			byName[b.Name], byPlace[b.place] = b.Hash, b.Hash
		}
	}
	delete(byName, "")
	return []claim{
		func(b Backend) string { return byName[b.Name] },
		func(b Backend) string { return byPlace[b.place] },
	}
}

// takeOver copies what the Fleet that this one replaces has seen, as far as the new settings leave it true.
// It leaves that Fleet as it is, since the new settings can still be refused.
func (f *Fleet) takeOver(previous *Fleet, report *Report) {
	previous.mu.Lock()
	defer previous.mu.Unlock()
	for i, config := range f.config.Backends {
		fresh := f.backends[i]
		j := slices.IndexFunc(previous.backends, func(b Backend) bool { return b.Hash == fresh.Hash && b.place == fresh.place })
		if j < 0 {
			continue
		}
		b := previous.backends[j]
		b.URL, b.Name, b.Priority, b.Hashes = fresh.URL, fresh.Name, fresh.Priority, fresh.Hashes
		if !sameTrial(config, previous.config.Backends[j]) {
			b.Trial, b.schedule = fresh.Trial, trialSchedule{}
		}
		f.backends[i] = b
	}

	old := previous.Report()
	if !old.Serving || !report.Serving {
		return
	}
	public := func(e Endpoint) bool { return slices.Contains(f.publicTenants, e.Tenant) }
	report.Endpoints, report.Down = filter(old.Endpoints, public), filter(old.Down, public)
	report.Awaited = filter(old.Awaited, public)
	report.Loading = filter(old.Loading, func(i Instance) bool { return slices.Contains(f.publicTenants, i.Tenant) })
	report.ContainersKnown, report.ContainersStale, report.Warming, report.started = old.ContainersKnown, old.ContainersStale, old.Warming, old.started
}

func sameTrial(a, b BackendConfig) bool {
	return a.TrialPeriod == b.TrialPeriod && a.TrialModel == b.TrialModel && a.TrialTimeout == b.TrialTimeout && a.APIKey == b.APIKey
}
