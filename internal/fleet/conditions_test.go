package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func TestAModelsLastBackendIsTheCauseOfItsAlert(t *testing.T) {
	now, chat := time.Now(), Model{ID: "chat"}
	lostAgo := func(name string, ago time.Duration) Backend {
		return Backend{Name: name, State: Online, CheckedAt: now, Unavailable: []Model{chat.gone(now.Add(-ago))}}
	}
	offlineFor := func(name string, ago time.Duration) Backend {
		return Backend{Name: name, State: Offline, CheckedAt: now, Since: now.Add(-ago), Models: []Model{chat}}
	}
	for name, test := range map[string]struct {
		backends []Backend
		cause    string
		follows  int
	}{
		"moved, and its new backend stops": {[]Backend{lostAgo("a", time.Hour), offlineFor("b", 0)}, "Backend b, the last that served it", 1},
		"lost after the other stopped":     {[]Backend{lostAgo("a", 0), offlineFor("b", time.Hour)}, "Backend a lost it", 0},
		"lost twice":                       {[]Backend{lostAgo("a", 0), lostAgo("b", time.Hour)}, "Backend a lost it", 0},
	} {
		all := conditions(&Report{Backends: test.backends}, subject.Query{}).List
		if c := all[len(all)-1]; c.Kind != ModelNoBackend || !strings.HasPrefix(c.Cause, test.cause) || len(c.Follows) != test.follows {
			t.Errorf("%s: %s has the cause %q, and follows %v", name, c.Kind, c.Cause, c.Follows)
		}
	}
}
