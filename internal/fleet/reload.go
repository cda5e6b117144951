package fleet

import "slices"

// takeOver copies what the Fleet that this one replaces has seen, as far as the new settings leave it true.
// It leaves that Fleet as it is, since the new settings can still be refused.
func (f *Fleet) takeOver(previous *Fleet, report *Report) {
	previous.mu.Lock()
	defer previous.mu.Unlock()
	byRoot := map[string]int{}
	for i, config := range previous.config.Backends {
		byRoot[rootURL(config.URL)] = i
	}
	for i, config := range f.config.Backends {
		j, found := byRoot[rootURL(config.URL)]
		if !found {
			continue
		}
		b, fresh := previous.backends[j], f.backends[i]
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
	report.Loading = filter(old.Loading, func(i Instance) bool { return slices.Contains(f.publicTenants, i.Tenant) })
	report.ContainersKnown, report.ContainersStale, report.Warming, report.started = old.ContainersKnown, old.ContainersStale, old.Warming, old.started
}

func sameTrial(a, b BackendConfig) bool {
	return a.TrialPeriod == b.TrialPeriod && a.TrialModel == b.TrialModel && a.TrialTimeout == b.TrialTimeout && a.APIKey == b.APIKey
}
