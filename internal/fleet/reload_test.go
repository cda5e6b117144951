package fleet

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNewSettingsKeepWhatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{TrialPeriod: time.Hour}, liteLLM(replies{chatPath: completion}))
		before := s.polls(1)
		config := s.config
		config.URL, config.Name = config.URL+"/v1/", "renamed"
		f, err := New(Config{Backends: []BackendConfig{config}}, Options{Previous: s.fleet})
		if err != nil {
			t.Fatal(err)
		}
		if b := f.Report().Backends[0]; b.State != Online || b.Name != "renamed" || b.Hash != before.Hash || b.Trial != before.Trial {
			t.Errorf("after a reload: %+v", b)
		}
		if s.fleet = f; s.polls(1).State != Online || s.posts != 1 {
			t.Errorf("a reload made %d trials of one", s.posts)
		}
	})
}

func TestNewSettingsKeepContainersAndHideATenantThatTurnedPrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := start(t, Config{Serving: twoTenants}, Options{})
		old.must("open", "container_status_report", "a", atE)
		old.must("closed", "container_status_report", "b", atE)
		time.Sleep(warmUp + refreshPeriod)
		swapped := twoTenants
		swapped.Credentials = append(swapped.Credentials[:0:0], twoTenants.Credentials...)
		swapped.Credentials[0].Public, swapped.Credentials[1].Public = false, true
		f := start(t, Config{Serving: swapped}, Options{Previous: old.Fleet})
		time.Sleep(changePause)
		if r := f.Report(); len(r.Endpoints) != 1 || r.Endpoints[0].Replica != "b" || len(r.Down) > 0 || r.Warming {
			t.Errorf("after a reload: %+v", r)
		}
	})
}
