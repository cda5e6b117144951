package simswarm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// DemoServers is the size at which the demo has each of its stories once.
	DemoServers = 24
	// MaxDemoServers keeps the demo within an ordinary machine's memory and file descriptors.
	MaxDemoServers = 1000

	demoStep = 5 * time.Second
	// demoPeriod is how often its servers announce. It is a quarter of Petals' default, to give a visitor more to see.
	demoPeriod = 30 * time.Second
	demoTTL    = 4 * demoPeriod
)

// Demo is a swarm whose servers join, fail and recover by themselves.
type Demo struct {
	swarm   *Swarm
	servers []*demoServer
	random  *rand.Rand
	cancel  context.CancelFunc
	done    chan struct{}
}

type demoServer struct {
	role
	node  *Node
	phase phase
	// network is its bandwidth in tokens a second, and place decides its round trips, in seconds.
	network, place float64
	next           []*demoServer
	announceAt     time.Duration
}

// StartDemo starts a demo swarm with 0 to MaxDemoServers servers, all of which are announced when it returns.
// The swarm runs until ctx ends or Close is called.
func StartDemo(ctx context.Context, servers int) (*Demo, error) {
	if servers < 0 || servers > MaxDemoServers {
		return nil, fmt.Errorf("the demo can have 0 to %d servers, not %d", MaxDemoServers, servers)
	}
	swarm, err := Start(Options{})
	if err != nil {
		return nil, err
	}
	d := &Demo{swarm: swarm, random: seeded(1), done: make(chan struct{})}
	if err := d.populate(ctx, servers); err != nil {
		swarm.Close()
		return nil, err
	}
	ctx, d.cancel = context.WithCancel(ctx)
	go d.run(ctx)
	return d, nil
}

// InitialPeers returns the multiaddrs through which a monitor joins.
func (d *Demo) InitialPeers() []string { return d.swarm.InitialPeers() }

// Models returns the models to configure a monitor with. It finds one more in the index.
func (*Demo) Models() []Model { return []Model{llama, mixtral, beluga} }

// Close stops the swarm and waits for that.
func (d *Demo) Close() {
	d.cancel()
	<-d.done
}

func (d *Demo) populate(ctx context.Context, servers int) error {
	_, err := d.swarm.Add("bootstrap-2", NodeOptions{InitialPeer: true, Info: Missing})
	capped, relayErr := d.swarm.Add("home-router", NodeOptions{Relay: CappedRelay, Info: Missing})
	if err := errors.Join(err, relayErr); err != nil {
		return err
	}
	relays := map[link]*Node{viaRelay: d.swarm.Bootstrap(), viaCappedRelay: capped}
	roles := leadingRoles()
	for len(roles) < servers {
		roles = append(roles, extraRole(len(roles), d.random))
	}
	for _, r := range roles[:servers] {
		compute := r.fault
		compute.BlockTime = time.Duration(float64(time.Second) / r.card.inference)
		node, err := d.swarm.Add(r.name, NodeOptions{Via: relays[r.link], Compute: compute})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		s := &demoServer{role: r, node: node, network: 900 + 5200*d.random.Float64(), place: 0.14 * d.random.Float64()}
		if r.link != direct {
			s.network /= 5 // Petals' penalty for a relay
		}
		d.servers = append(d.servers, s)
	}
	for _, s := range d.servers {
		for _, other := range d.servers {
			if other.model == s.model && other.start <= s.end && s.end < other.end && len(s.next) < 8 {
				s.next = append(s.next, other)
			}
		}
	}
	d.advance(0)
	return nil
}

func (d *Demo) run(ctx context.Context) {
	defer close(d.done)
	defer d.swarm.Close()
	started, tick := time.Now(), time.Tick(demoStep)
	for {
		select {
		case <-tick:
			d.advance(time.Since(started))
		case <-ctx.Done():
			return
		}
	}
}

// advance brings every server to where its script is after so long, and then renews the records that are due.
func (d *Demo) advance(elapsed time.Duration) {
	for _, s := range d.servers {
		if next := s.script.at(elapsed); next != s.phase && s.enter(next) {
			s.announceAt = 0
		}
	}
	for _, s := range d.servers {
		// One that has retired says so once. One that is down for good stands for a crash that has just happened.
		silent := s.phase == retired && s.announceAt > 0 || s.phase == crashed && len(s.script) > 1
		if elapsed >= s.announceAt && !silent {
			d.announce(s)
			s.announceAt = elapsed + demoPeriod
		}
	}
}

// enter reports whether the server has reached the phase. If its port is taken, the next step tries again.
func (s *demoServer) enter(next phase) bool {
	if next == crashed || next == retired {
		s.node.Stop()
	} else {
		s.node.SetInfo(map[phase]Behaviour{serving: Answers, loading: Missing, hung: Hangs}[next])
		if !s.node.Running() && s.node.Restart() != nil {
			return false
		}
	}
	s.phase = next
	return true
}

func (d *Demo) announce(s *demoServer) {
	vary := func(value float64) float64 { return value * (0.95 + 0.1*d.random.Float64()) }
	blocks := s.end - s.start
	info := Info{
		State:      map[phase]State{loading: Joining, retired: Offline}[s.phase],
		Throughput: min(s.network, s.card.forward/(float64(blocks+1)/2)),
		NetworkRPS: s.network, ForwardRPS: s.card.forward, InferenceRPS: s.card.inference,
		PublicName: s.name, Version: petalsVersion, Adapters: s.adapters, TorchDtype: "bfloat16", QuantType: "nf4",
		CacheTokensLeft: 2 * blocks * (6144 + 512*d.random.IntN(21)), NextPings: map[string]float64{}, TTL: demoTTL,
	}
	if s.anonymous {
		info.PublicName = ""
	}
	if s.outdated {
		info.Version, info.TorchDtype, info.QuantType = "2.2.0", "float16", "int8"
	}
	for _, next := range s.next {
		seconds := vary(0.008 + math.Abs(s.place-next.place))
		if !next.node.Running() {
			seconds = math.Inf(1)
		}
		info.NextPings[next.node.id.String()] = seconds
	}
	d.swarm.Announce(s.node, s.model.Prefix, s.start, s.end, info)
	d.swarm.Store(PetalsIndex, s.model.Prefix, packModel(s.model.Blocks, s.model.Repository), demoTTL)
}
