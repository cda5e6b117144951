package p2p

import (
	"fmt"
	"strings"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

const somePeer = "12D3KooWRoJsPay4bca3uPFs5JPmja3FDTsjqXswa816UgcUbpuR"

func TestPolicyDecisions(t *testing.T) {
	for want, addrs := range map[peeraddr.Class][]string{
		peeraddr.Public:   {"/ip4/203.0.113.7", "/ip6/2001:db8::1", "/ip6/64:ff9b::cb00:7107", "/ip4/100.128.0.1"},
		peeraddr.Private:  {"/ip4/10.1.2.3", "/ip4/172.17.0.2", "/ip4/192.168.1.1", "/ip4/100.64.0.1", "/ip6/fd00::1", "/ip6/::ffff:10.0.0.1"},
		peeraddr.Loopback: {"/ip4/127.0.0.2", "/ip6/::1", "/ip6/::ffff:127.0.0.1", "/ip6/64:ff9b::7f00:1"},
		peeraddr.Forbidden: {
			"/ip4/169.254.169.254", "/ip6/fe80::1", "/ip6/64:ff9b::a9fe:a9fe", "/ip4/224.0.0.1", "/ip6/ff02::1", "/ip4/0.0.0.0",
			"/ip4/0.1.2.3", "/ip6/::", "/ip4/255.255.255.255", "/dns4/example.org", "/ip6zone/eth0/ip6/2001:db8::1",
		},
	} {
		for _, text := range addrs {
			addr := ma.StringCast(text + "/tcp/1")
			for policy, allowed := range map[Policy]bool{
				{}:                              want == peeraddr.Public,
				{Private: true}:                 want == peeraddr.Public || want == peeraddr.Private,
				{Loopback: true}:                want == peeraddr.Public || want == peeraddr.Loopback,
				{Private: true, Loopback: true}: want != peeraddr.Forbidden,
			} {
				if policy.Allows(addr) != allowed {
					t.Errorf("%+v allows %s: %t", policy, addr, !allowed)
				}
			}
		}
	}
}

func TestOrderKeepsUsableAddressesUnderTheLimit(t *testing.T) {
	n, err := NewNetwork(time.Second, func() Policy { return Policy{} })
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	var addrs []Address
	for i := range 2 * MaxAddrs {
		addrs = append(addrs, Address{Multiaddr: ma.StringCast(fmt.Sprintf("/ip4/172.17.0.%d/tcp/1", i))})
	}
	want := []string{"/ip4/203.0.113.7/tcp/1", "/ip4/203.0.113.7/udp/1/quic-v1", "/ip4/203.0.113.8/tcp/1/p2p/" + somePeer + "/p2p-circuit"}
	for _, i := range []int{2, 1, 0, 0} {
		addrs = append(addrs, Address{Multiaddr: ma.StringCast(want[i])})
	}
	ordered := n.Order(addrs)
	for i := range want {
		if len(ordered) != MaxAddrs || ordered[i].String() != want[i] {
			t.Errorf("address %d of %d is %s, want %s", i, len(ordered), ordered[i], want[i])
		}
	}
}

func TestParseAddressTakesWhatPeoplePaste(t *testing.T) {
	const clean = "/ip4/10.0.0.1/tcp/31337/p2p/" + somePeer
	for _, text := range []string{clean, " " + clean + "\r\n", "\uFEFF" + clean, "['" + clean + "']", clean + "/", "/IP4/10.0.0.1/TCP/31337/P2P/" + somePeer, "/ip4/10.0.0.1/tcp/31337/ipfs/" + somePeer} {
		if id, addr, err := ParseAddress(text); err != nil || id.String() != somePeer || addr.String() != "/ip4/10.0.0.1/tcp/31337" {
			t.Errorf("ParseAddress(%q) = %s, %s, %v", text, id, addr, err)
		}
	}
}

func TestParseAddressNamesTheMistake(t *testing.T) {
	const end = "/tcp/31337/p2p/" + somePeer
	for text, want := range map[string]string{
		"/ip/10.0.0.1" + end:                          "use /ip4/10.0.0.1" + end,
		"/ip/2001:db8::1" + end:                       "use /ip6/2001:db8::1" + end,
		"/ip4/example.org" + end:                      "use /dns/example.org" + end,
		"/ipv4/10.0.0.1" + end:                        "use /ip4/10.0.0.1" + end,
		"ip4/10.0.0.1" + end:                          "leading slash",
		"/ip4/10.0.0.1 " + end:                        "stray space; use /ip4/10.0.0.1" + end,
		"/ip4/10.0.0.1" + end + "/ip4/10.0.0.2" + end: "run together; give them apart: /ip4/10.0.0.1" + end + " /ip4/10.0.0.2" + end,
		"/ip4/10.0.0.1" + end + "/p2p/" + somePeer:    "two peer IDs in a row; keep one, as in /ip4/10.0.0.1" + end,
		"/ip4/10.0.0.1/tcp/31337":                     "lacks the peer ID",
		"/ip4/0.0.0.0" + end:                          "0.0.0.0 is for listening",
		"/ip4/10.0.0.1/tcp/0/p2p/" + somePeer:         "port 0",
		"/ip4/10.0.0.1/p2p/" + somePeer:               "no port",
		"/p2p/" + somePeer:                            "no host",
		"10.0.0.1:31337":                              "use /ip4/10.0.0.1/tcp/31337/p2p/PEER_ID",
		"/ip4/10.0.0.1" + end[:len(end)-3]:            "peer ID is cut short",
		"nonsense":                                    "must begin with /",
		strings.Repeat("/", 2000):                     "over 1024 bytes",
	} {
		if _, _, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseAddress(%.90q) error = %v, want one with %q", text, err, want)
		}
	}
}
