//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// usersSwarm is two whole Petals servers, a bootstrap peer, a client and two monitors, each on a host of its own.
// No host has a route out. The addresses must look public, since libp2p's nodes drop those reserved for documentation.
type usersSwarm struct {
	*testenv.RealPetals
	// whole is the test that outlasts the cases.
	whole                   *testing.T
	network                 *testenv.Network
	home, abroad, backHost  *testenv.Host
	front, back             testenv.PetalsAnswer
	site, folder, vantageAt string
	monitor                 *testenv.Process
}

type usersReply struct {
	Verdict   string
	Stale     bool
	Newcomers struct{ State string }
	Findings  []finding.Finding
	Models    []struct{ Verdict string }
}

func (r usersReply) finding(code finding.Code) *finding.Finding {
	if i := slices.IndexFunc(r.Findings, func(f finding.Finding) bool { return f.Code == code }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

func startUsersSwarm(t *testing.T) *usersSwarm {
	s := &usersSwarm{whole: t, network: testenv.NewNetwork(t), folder: t.TempDir()}
	var places []string
	for i, name := range []string{"bootstrap", "front", "back", "hidden", "client"} {
		h := s.network.Host(t, fmt.Sprint("11.22.33.", 10+i))
		if places = append(places, "--place", name, h.Namespace(), h.IP); name == "back" {
			s.backHost = h
		}
	}
	// A firewall can tell who began a connection only if it was tracking by then.
	s.backHost.Run(t, "nft add table ip tracking")
	s.backHost.Run(t, "nft add chain ip tracking input { type filter hook input priority 0 ; }")
	s.backHost.Run(t, "nft add rule ip tracking input ct state new counter")
	s.home, s.abroad = s.network.Host(t, "11.22.33.2"), s.network.Host(t, "11.22.33.3")
	s.RealPetals = testenv.StartRealPetals(t, "petals", places...)
	s.front, s.back = s.Do(t, "start", "front", "0:4"), s.Do(t, "start", "back", "4:8")
	s.vantageAt = s.abroad.IP + ":5055"
	s.serve()
	return s
}

func (s *usersSwarm) serve() {
	s.monitor, s.site = s.home.Serve(s.whole, "serve", "--initial-peers", s.InitialPeers[0], "--update-period", "1s",
		"--data-dir", s.folder+"/swarmvitals", "--vantage-points", "abroad=http://"+s.vantageAt)
}

func (s *usersSwarm) get(t *testing.T, path string, reply any) {
	t.Helper()
	response, err := s.home.Client().Get(s.site + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		t.Fatal(path, err)
	}
}

// await returns the first fresh /api/v2/swarm of which something holds.
func (s *usersSwarm) await(t *testing.T, what string, holds func(usersReply) bool) (r usersReply) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the monitor last said %+v", r)
		}
	}()
	testenv.WaitFor(t, what, func() bool {
		r = usersReply{}
		s.get(t, "/api/v2/swarm", &r)
		return !r.Stale && holds(r)
	})
	return r
}

func (s *usersSwarm) awaitHealthy(t *testing.T) {
	t.Helper()
	s.await(t, "a healthy swarm", func(r usersReply) bool {
		// A client's session fills the tiny cache until the next announcement, which need not be waited for.
		usable := r.Verdict == "healthy" || (r.Verdict == "degraded" && r.finding(finding.CacheFull) != nil)
		return usable && r.Newcomers.State == "passed" && r.finding(finding.LinkSlow) == nil
	})
}

// run runs a command beside the monitor, with or without its data folder, and checks its exit code and output.
func (s *usersSwarm) run(t *testing.T, remembers bool, exit int, wants []string, args ...string) string {
	t.Helper()
	cmd := s.home.Enter(t, testenv.Command(t, args...))
	if remembers {
		cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+s.folder)
	}
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(string(output), want) }) {
		t.Errorf("%v exits with %d, want %d and %q:\n%s", args, cmd.ProcessState.ExitCode(), exit, wants, output)
	}
	return string(output)
}

// expectListed checks that v1 lists both servers as online, so that neither restarts itself.
func (s *usersSwarm) expectListed(t *testing.T) {
	t.Helper()
	var state json.RawMessage
	if s.get(t, "/api/v1/state", &state); countOnline(t, state) != 2 {
		t.Errorf("v1 does not list both servers as online: %s", state)
	}
}

func (s *usersSwarm) expectClientToFail(t *testing.T) {
	t.Helper()
	if client := s.Do(t, "client"); client.Works {
		t.Fatalf("a new client works: %+v", client)
	}
}

func TestIntegrationUsersMeetWhatTheMonitorSays(t *testing.T) {
	t.Parallel()
	s := startUsersSwarm(t)
	s.awaitHealthy(t)
	sound := s.Do(t, "client")
	if !sound.Correct {
		t.Fatalf("in a healthy swarm a client gets %+v", sound)
	}
	s.run(t, false, 0, []string{"Its link is sound", "other peers reach it", "on the route that clients would take"},
		"doctor", "back", "--initial-peers", s.InitialPeers[0])
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a slow and lossy link", func(t *testing.T) { s.lossyLink(t, sound) }},
		{"a saturated link", func(t *testing.T) { s.saturatedLink(t, sound) }},
		{"the only bootstrap peer goes and returns", s.lostBootstrap},
		{"a firewall admits only the monitor", s.firewall},
		{"a server announces a private address", s.privateAddress},
	} {
		t.Run(c.name, c.run) // each mends the swarm for the next
	}
}

func (s *usersSwarm) expectSlowLink(t *testing.T, sound testenv.PetalsAnswer) {
	r := s.await(t, "link_slow", func(r usersReply) bool { return r.finding(finding.LinkSlow) != nil })
	for _, f := range r.Findings {
		if (f.Code == finding.LinkSlow && f.PeerID != s.back.PeerID) || (f.PeerID == s.back.PeerID && strings.Contains(f.Advice(), "estart it")) {
			t.Errorf("a slow link gives %+v", f)
		}
	}
	client := s.Do(t, "client", "2", "2", "60")
	if !client.Correct || client.TokensPerSecond >= sound.TokensPerSecond {
		t.Errorf("a client gets %+v, and %+v on a sound link", client, sound)
	}
	s.expectListed(t)
}

func (s *usersSwarm) lossyLink(t *testing.T, sound testenv.PetalsAnswer) {
	lift, mend := s.backHost.Throttle(t, "rate 256kbit burst 2k latency 1s"), s.backHost.Filter(t, "numgen random mod 100 < 5 drop")
	defer s.awaitHealthy(t)
	defer lift()
	defer mend()
	s.expectSlowLink(t, sound)
}

// saturatedLink has an upload keep about 2 s of data in the queue of the server's link.
func (s *usersSwarm) saturatedLink(t *testing.T, sound testenv.PetalsAnswer) {
	sink := s.network.Host(t, "11.22.33.99")
	sink.Filter(t, "udp dport 9 drop")
	lift := s.backHost.Throttle(t, "rate 500kbit burst 4k latency 20s")
	upload, err := s.backHost.Dial(t.Context(), "udp4", sink.IP+":9")
	if err == nil {
		err = upload.(*net.UDPConn).SetWriteBuffer(128 << 10) // writes wait while this much is queued
	}
	if err != nil {
		t.Fatal(err)
	}
	var uploading sync.WaitGroup
	uploading.Go(func() {
		for range 20000 {
			if _, err := upload.Write(make([]byte, 1400)); err != nil {
				return
			}
		}
	})
	defer s.awaitHealthy(t)
	defer lift()
	defer uploading.Wait()
	defer upload.Close()
	s.expectSlowLink(t, sound)
	if output := s.run(t, false, 0, []string{"link_slow"}, "status", "--initial-peers", s.InitialPeers[0], "--inference", "off"); strings.Contains(output, "Restart the server") {
		t.Error("status advises a restart")
	}
}

func (s *usersSwarm) lostBootstrap(t *testing.T) {
	cannotJoin := func(says string) func(usersReply) bool {
		return func(r usersReply) bool {
			f := r.finding(finding.NewcomersCannotJoin)
			return f != nil && strings.Contains(f.Summary(), says) && r.Verdict == "broken" && r.Models[0].Verdict == "broken"
		}
	}
	s.Do(t, "stop", "bootstrap")
	s.await(t, "a bootstrap peer that is down", cannotJoin("cannot be reached"))
	s.expectClientToFail(t)
	s.expectListed(t)
	s.awaitForgotten(t)

	s.Do(t, "bootstrap")
	s.await(t, "a bootstrap peer with an empty table", cannotJoin("empty table"))
	s.expectClientToFail(t)
	s.monitor.Kill()
	s.serve()
	if r := s.await(t, "the same after a restart", cannotJoin("empty table")); r.finding(finding.NoAddress) != nil {
		t.Errorf("a restarted monitor blames the servers: %+v", r.Findings)
	}
	s.expectListed(t)
	initial := []string{"--initial-peers", s.InitialPeers[0]}
	s.run(t, true, 1, []string{"newcomers_cannot_join", "empty table"}, append([]string{"status"}, initial...)...)
	if output := s.run(t, false, 1, []string{"empty table"}, append([]string{"status", "--model", "tiny:8"}, initial...)...); strings.Contains(output, "Start a server with") {
		t.Error("status advises starting servers")
	}
	s.run(t, false, 1, []string{"newcomers_cannot_join"}, append([]string{"doctor", s.front.Address}, initial...)...)
	s.run(t, false, 1, []string{"new clients cannot join"}, "status", "--via", s.site)

	// The fix that the finding gives. The client that judges it is in the next case.
	s.Do(t, "stop", "bootstrap")
	s.Do(t, "bootstrap", s.front.Address)
	s.awaitHealthy(t)
}

// awaitForgotten waits until both servers have called the stopped bootstrap peer in vain, and so have dropped it.
// A crawl through them alone then names no node that fails.
func (s *usersSwarm) awaitForgotten(t *testing.T) {
	dump := t.TempDir() + "/crawl.json"
	testenv.WaitFor(t, "the servers to drop the bootstrap peer", func() bool {
		_ = s.home.Enter(t, testenv.Command(t, "status", "--initial-peers", s.front.Address, s.back.Address, "--inference", "off", "--dump", dump)).Run()
		crawl, err := snapshot.ReadDump(dump)
		return err == nil && crawl.Observation.Reading != nil &&
			!slices.ContainsFunc(crawl.Observation.Reading.Newcomer.Greetings, func(g seen.Greeting) bool { return g.Named != 1 })
	})
}

func (s *usersSwarm) firewall(t *testing.T) {
	if client := s.Do(t, "client"); !client.Correct {
		t.Fatalf("after the advised fix a client gets %+v", client)
	}
	defer s.backHost.Filter(t, "ct direction original ip saddr != "+s.home.IP+" drop")()
	testenv.Start(t, s.abroad.Enter(t, testenv.Command(t, "serve", "--initial-peers", s.InitialPeers[0], "--update-period", "1s", "--listen", s.vantageAt)))
	s.expectClientToFail(t)
	s.await(t, "unreachable_by_others", func(r usersReply) bool {
		f := r.finding(finding.UnreachableByOthers)
		return f != nil && f.PeerID == s.back.PeerID && strings.Contains(f.Summary(), "abroad") && r.Verdict == "broken"
	})
	s.expectListed(t)
	for id, want := range map[string]string{s.front.PeerID: "monitor passed, abroad passed", s.back.PeerID: "monitor passed, abroad failed"} {
		var peer struct {
			From []struct{ Kind, Label, State string } `json:"reached_from"`
		}
		s.get(t, "/api/v2/peers/"+id, &peer)
		if got := fmt.Sprintf("%s %s, %s %s", peer.From[0].Kind, peer.From[0].State, peer.From[1].Label, peer.From[1].State); got != want {
			t.Errorf("%s is reached by %s, want %s", id, got, want)
		}
	}
	s.run(t, false, 1, []string{"unreachable_by_others"}, "status", "--initial-peers", s.InitialPeers[0])
	s.run(t, false, 1, []string{"dial_timeout"}, "status", "--via", "http://"+s.vantageAt)
}

func (s *usersSwarm) privateAddress(t *testing.T) {
	hidden := s.Do(t, "start", "hidden", "0:1", "announce=/ip4/172.24.5.9/tcp/31330")
	r := s.await(t, "a finding about the server", func(r usersReply) bool {
		return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.PeerID == hidden.PeerID && f.Severity == finding.Error })
	})
	for _, f := range r.Findings {
		if f.PeerID == hidden.PeerID && (!strings.Contains(f.Summary(), "private") || !strings.Contains(f.Advice(), "--public_ip")) {
			t.Errorf("it has %+v", f)
		}
	}
}
