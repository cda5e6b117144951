package app

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/web"
)

// plan is everything that one version of the settings needs, built but not yet in use.
// The start and a reload both make one, so whatever can fail has done so before anything changes.
type plan struct {
	settings *config.Settings
	// swarms and parts have an item for each swarm of the settings.
	swarms []*swarm
	parts  []*parts
	// list is nil unless the settings have a list of swarms.
	list        *web.Server
	needRestart []string
	// madeToken is empty if every token is a configured one.
	madeToken string
}

// prepare opens each swarm whose item of running is nil, and builds the parts of all.
func (a *App) prepare(ctx context.Context, settings *config.Settings, running []*swarm) (_ *plan, err error) {
	var undo closers
	defer func() {
		if err != nil {
			undo.close()
		}
	}()
	a.hintAtEarlierData(settings.Swarms)
	if settings.LacksSharedToken() {
		a.options.Log.Warn(config.TokenAdvice)
	}
	next := &plan{settings: settings}
	if next.madeToken, err = a.giveTokens(settings); err != nil {
		return nil, err
	}
	var sites []*web.Server
	for i, each := range settings.Each() {
		s, built, err := a.prepareSwarm(ctx, each, running[i], &undo)
		if err != nil && each.Name != "" {
			return nil, fmt.Errorf("swarm %s: %w", each.Name, err)
		} else if err != nil {
			return nil, err
		}
		next.swarms, next.parts, sites = append(next.swarms, s), append(next.parts, built), append(sites, built.site)
	}
	if len(settings.Swarms) > 0 {
		next.list, err = web.NewList(a.siteOptions(settings), sites)
	}
	return next, err
}

func (a *App) prepareSwarm(ctx context.Context, settings *config.Settings, s *swarm, undo *closers) (_ *swarm, built *parts, err error) {
	if s == nil {
		if s, err = openSwarm(ctx, settings, &a.shared); err != nil {
			return nil, nil, err
		}
		undo.add(s.close)
	}
	if built, err = s.build(settings); err != nil {
		return nil, nil, err
	}
	undo.add(func() { s.discard(built) })
	return s, built, nil
}

// commit puts a plan into use: it starts the new swarms, gives the others their new parts, and stops those that are gone.
func (a *App) commit(ctx context.Context, next *plan) {
	if a.options.Level != nil {
		a.options.Level.Set(next.settings.LogLevel)
	}
	before := a.swarms
	a.settings, a.swarms = next.settings, next.swarms
	for i, s := range a.swarms {
		if s.use(next.parts[i]); !slices.Contains(before, s) {
			s.start(ctx)
		}
	}
	switch previous := a.list.Load(); {
	case previous != nil && next.list != nil:
		next.list.TakeOver(previous)
	case previous != nil:
		previous.Close()
	}
	a.list.Store(next.list)
	a.showFindings()
	if next.list != nil {
		a.front.Store(next.list)
	} else {
		a.front.Store(next.parts[0].site)
	}
	a.announce(next.madeToken)
	stopAll(slices.DeleteFunc(before, func(s *swarm) bool { return slices.Contains(a.swarms, s) }))
}

// stopAll stops swarms side by side, since each can take some seconds over its last writes.
func stopAll(swarms []*swarm) {
	var stopping sync.WaitGroup
	for _, s := range swarms {
		stopping.Go(s.stop)
	}
	stopping.Wait()
}
