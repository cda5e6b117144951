package app_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/app"
)

func TestStartsStopsAndStartsAgainWithWhatItKnew(t *testing.T) {
	peer, swarm, server := simulate(t, "llama")
	folder, file := t.TempDir(), "initial_peers: "+peer
	first := start(t, folder, file)
	first.await("/api/v1/state", `"online"`)
	server.Stop()
	first.await("/api/v2/events", "model_broken")

	_, err := open(t, folder, file)
	if _, failed := errors.AsType[app.Failure](err); !failed || !strings.Contains(err.Error(), "--swarm") || !strings.Contains(err.Error(), "--data-dir") {
		t.Errorf("a second one in the same folder gives %v", err)
	}

	first.stop()
	swarm.Close() // so that all it shows comes from the folder
	second := start(t, folder, file+"\nlisten: "+first.Addr().String())
	second.await("/api/v2/swarm", `"prefix":"llama"`, `"stale":true`)
	second.shows("/api/v2/events", http.StatusOK, "model_broken")
}

func TestSwarmsHaveTheirOwnRoutesAndTroubles(t *testing.T) {
	labPeer, _, _ := simulate(t, "org/llama")
	otherPeer, other, _ := simulate(t, "bloom")
	m := start(t, t.TempDir(), `base_path: /health
swarms:
  - {name: lab, initial_peers: `+labPeer+`}
  - {name: größe, title: <Other>, initial_peers: `+otherPeer+`}`)
	m.await("/health/swarms/lab/api/v1/state", "llama")
	m.await("/swarms/größe/api/v1/state", "bloom") // as from a proxy that strips the base path
	if strings.Contains(m.shows("/swarms/lab/api/v1/state", http.StatusOK), "bloom") {
		t.Error("one swarm shows the other's model")
	}
	m.shows("/health/", http.StatusOK, `href="/health/swarms/lab/"`, "&lt;Other&gt;")
	m.shows("/health/swarms/lab", http.StatusOK, `href="/health/">All swarms`, `href="/health/swarms/lab/models/org/llama"`)
	m.shows("/swarms/lab/models/org%2Fllama", http.StatusOK)
	m.shows("/swarms/größe/models/bl%6Fom", http.StatusOK)
	m.shows("/swarms/nobody/", http.StatusNotFound)
	m.shows("/api/v1/state", http.StatusNotFound, "/health/swarms/lab/")
	m.shows("/swarms/lab/metrics", http.StatusOK, `swarmvitals_ready{swarm="lab"} 1`)
	all := m.shows("/metrics", http.StatusOK, `swarmvitals_model_whole{model="org/llama",swarm="lab"} 1`, `swarmvitals_model_whole{model="bloom",swarm="größe"} 1`)
	if strings.Count(all, "# TYPE swarmvitals_model_whole ") != 1 {
		t.Error("a family of metrics is not in one piece")
	}

	other.Close()
	m.await("/metrics", `swarmvitals_stale{swarm="größe"} 1`)
	m.shows("/api/v2/swarms", http.StatusOK, `"stale":false`, `"stale":true`)
	m.shows("/swarms/lab/api/v2/swarm", http.StatusOK, `"stale":false`)
	m.shows("/readyz", http.StatusOK)
}

func TestAListIsReadyOnceAnySwarmIs(t *testing.T) {
	deadPeer, dead, _ := simulate(t, "bloom")
	dead.Close()
	file := "swarms:\n  - {name: dead, initial_peers: " + deadPeer + "}\n"
	m := start(t, t.TempDir(), file)
	m.shows("/readyz", http.StatusServiceUnavailable)
	peer, _, _ := simulate(t, "llama")
	m.reload(file + "  - {name: lab, initial_peers: " + peer + "}")
	m.await("/readyz")
	m.shows("/swarms/dead/readyz", http.StatusServiceUnavailable)
}

func TestASwarmKeepsItsHistoryInTheList(t *testing.T) {
	peer, _, server := simulate(t, "llama")
	folder := t.TempDir()
	m := start(t, folder, "initial_peers: "+peer)
	m.await("/api/v1/state", `"online"`)
	server.Stop()
	m.await("/api/v2/events", "model_broken")

	m.reload("swarms: [{name: lab, swarm: default, initial_peers: " + peer + "}]")
	m.shows("/swarms/lab/api/v2/events", http.StatusOK, "model_broken")
	m.stop()

	m = start(t, folder, "swarms: [{name: default, initial_peers: "+peer+"}, {name: new, initial_peers: "+peer+"}]")
	m.shows("/swarms/default/api/v2/events", http.StatusOK, "model_broken")
	if strings.Contains(m.shows("/swarms/new/api/v2/events", http.StatusOK), "model_broken") {
		t.Error("a new swarm has another's history")
	}
}
