package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// Reload asks Run to read the config file again. It does not wait, and requests that come together count as one.
func (a *App) Reload() {
	select {
	case a.reloads <- struct{}{}:
	default:
	}
}

// reload applies the file as it is now, or else changes nothing and says why.
func (a *App) reload(ctx context.Context) {
	log, file := a.options.Log, a.settings.File()
	if file == "" {
		log.Warn("there is nothing to reload, since no --config file was given")
		return
	}
	next, err := a.prepareReload(ctx)
	if err != nil {
		log.Error("the config file is refused, and the settings from before stay in use", "error", err)
		a.refused = []finding.Finding{refusal(err)}
		a.showFindings()
		return
	}
	a.refused, a.waiting = nil, nil
	if keys := strings.Join(next.needRestart, ", "); keys != "" {
		a.waiting = []finding.Finding{finding.New(finding.RestartNeeded, finding.Facts{Text: keys})}
		log.Warn("some changed settings need a restart, and keep their old values until then", "settings", keys)
	}
	for _, each := range next.settings.Each() {
		if len(each.Overridden) > 0 {
			log.Warn("some keys of the config file have no effect, since a flag or a variable wins over them", "swarm", each.Swarm, "keys", strings.Join(each.Overridden, ", "))
		}
	}
	a.commit(ctx, next)
	log.Info("reloaded the config file", "file", file)
}

// refusal leaves the error to the log, since findings are public and it can quote the file.
func refusal(err error) finding.Finding {
	if line := config.Line(err); line > 0 {
		return finding.New(finding.ConfigLineInvalid, finding.Facts{Count: line})
	}
	return finding.New(finding.ConfigInvalid, finding.Facts{})
}

func (a *App) prepareReload(ctx context.Context) (*plan, error) {
	settings, err := a.settings.Reread()
	if err != nil {
		return nil, err
	}
	if err := settings.CheckRoles(); err != nil {
		return nil, err
	}
	var needRestart []string
	if settings.Listen != a.settings.Listen {
		settings.Listen, needRestart = a.settings.Listen, []string{"listen"}
	}
	running := a.match(settings.Each())
	for i, each := range settings.Each() {
		if each.Listen = settings.Listen; running[i] == nil {
			continue
		}
		for _, key := range each.KeepFixed(running[i].parts.Load().settings) {
			if each.Name != "" {
				key += " of " + each.Name
			}
			needRestart = append(needRestart, key)
		}
	}
	if err := settings.CheckRoles(); err != nil {
		return nil, fmt.Errorf("it needs a restart, for %s; until then: %w", strings.Join(needRestart, ", "), err)
	}
	next, err := a.prepare(ctx, settings, running)
	if err == nil {
		next.needRestart = needRestart
	}
	return next, err
}

// match returns the running swarm, or nil, for each of the wanted ones.
// A swarm is known first by the name of its data, so that it keeps running when it moves into the list or gets another name there.
func (a *App) match(wanted []*config.Settings) []*swarm {
	matched := make([]*swarm, len(wanted))
	for _, nameOf := range []func(*config.Settings) string{
		func(s *config.Settings) string { return s.Swarm },
		func(s *config.Settings) string { return s.Name },
	} {
		for _, s := range a.swarms {
			i := slices.IndexFunc(wanted, func(w *config.Settings) bool { return nameOf(w) == nameOf(s.parts.Load().settings) })
			if i >= 0 && matched[i] == nil && !slices.Contains(matched, s) {
				matched[i] = s
			}
		}
	}
	return matched
}

// showFindings puts what is wrong with the config file on the pages of every swarm, and of their list.
func (a *App) showFindings() {
	findings := slices.Concat(a.refused, a.waiting)
	for _, s := range a.swarms {
		s.setConfigFindings(findings)
	}
	if list := a.list.Load(); list != nil {
		list.Publish(nil, monitor.Status{Findings: findings})
	}
}
