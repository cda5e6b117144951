package finding

import (
	"maps"
	"slices"
)

// Code identifies a kind of fault. Later releases can add codes.
type Code string

// Faults of one peer.
const (
	AddressInvalid     Code = "address_invalid"
	NoAddress          Code = "no_address"
	PrivateAddressOnly Code = "private_address_only"
	DNSFailed          Code = "dns_failed"
	PortClosed         Code = "port_closed"
	DialTimeout        Code = "dial_timeout"
	DialFailed         Code = "dial_failed"
	NotLibp2p          Code = "not_libp2p"
	WrongPeerID        Code = "wrong_peer_id"
	RelayUnreachable   Code = "relay_unreachable"
	RelayNoReservation Code = "relay_no_reservation"
	WaitingForRelay    Code = "waiting_for_relay"
	RelayLimited       Code = "relay_limited"
	RPCMissing         Code = "rpc_missing"
	RPCTimeout         Code = "rpc_timeout"
	RPCError           Code = "rpc_error"
	BlocksNotServed    Code = "blocks_not_served"
	ReachableByOthers  Code = "reachable_by_others"
	ClockSkew          Code = "clock_skew"
	NotAnnouncing      Code = "not_announcing"
	RecordInvalid      Code = "record_invalid"
	ExpiryImplausible  Code = "expiry_implausible"
	ReplyInvalid       Code = "reply_invalid"
	NotChecked         Code = "not_checked"
)

// Faults that users meet, and that the monitor's own position would hide.
const (
	NewcomersCannotJoin Code = "newcomers_cannot_join"
	BootstrapAlone      Code = "bootstrap_alone"
	UnreachableByOthers Code = "unreachable_by_others"
	VantageUnknown      Code = "vantage_unknown"
	LinkSlow            Code = "link_slow"
	RelayUnneeded       Code = "relay_unneeded"
	JoiningStuck        Code = "joining_stuck"
	ModelMismatch       Code = "model_mismatch"
	NoModels            Code = "no_models"
)

// Faults that a trial of inference finds. CacheFull is also a fault of a model.
const (
	InferenceError   Code = "inference_error"
	InferenceTimeout Code = "inference_timeout"
	InferenceInvalid Code = "inference_invalid"
	InferenceMissing Code = "inference_missing"
	InferenceSlow    Code = "inference_slow"
	InferenceUntried Code = "inference_untried"
	OutputDiffers    Code = "output_differs"
	CacheFull        Code = "cache_full"
	WrongOutput      Code = "wrong_output"
	RouteFailed      Code = "route_failed"
)

// Faults of a model or of the swarm.
const (
	BlocksMissing         Code = "blocks_missing"
	BlocksSingleServer    Code = "blocks_single_server"
	BlocksUnanswered      Code = "blocks_unanswered"
	BootstrapDown         Code = "bootstrap_down"
	BootstrapNotAnswering Code = "bootstrap_not_answering"
	SwarmSplit            Code = "swarm_split"
	FewReplicas           Code = "few_replicas"
	NodesNotAnswering     Code = "nodes_not_answering"
	MonitorClockSkew      Code = "monitor_clock_skew"
	MonitorLinkSlow       Code = "monitor_link_slow"
	CrawlFailed           Code = "crawl_failed"
	LimitReached          Code = "limit_reached"
)

// Faults of whole-model servers: backends that are polled, and endpoints whose containers report.
const (
	BackendUnreachable  Code = "backend_unreachable"
	BackendUnhealthy    Code = "backend_unhealthy"
	BackendUnauthorized Code = "backend_unauthorized"
	BackendForbidden    Code = "backend_forbidden"
	BackendReplyInvalid Code = "backend_reply_invalid"
	BackendLoading      Code = "backend_loading"
	BackendStalled      Code = "backend_stalled"
	BackendTrialFailed  Code = "backend_trial_failed"
	BackendUntried      Code = "backend_untried"
	BackendNoModel      Code = "backend_no_model"
	BackendModelFailed  Code = "backend_model_failed"
	AliasUnmatched      Code = "alias_unmatched"
	ModelNoBackend      Code = "model_no_backend"
	EndpointDown        Code = "endpoint_down"
	ReplicaDown         Code = "replica_down"
)

// Faults of the monitor's own services.
const (
	HistoryFailing  Code = "history_failing"
	HistoryLost     Code = "history_lost"
	AlertsFailing   Code = "alerts_failing"
	StoreFailing    Code = "store_failing"
	SnapshotInvalid Code = "snapshot_invalid"
	LeaseFailing    Code = "lease_failing"
	ConfigInvalid   Code = "config_invalid"
	RestartNeeded   Code = "restart_needed"
)

// Codes returns every code, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(catalogue)) }

var catalogue = map[Code]struct {
	severity Severity
	advice   string
}{
	AddressInvalid:     {Error, "Copy the whole address from the server's log. It has the form /ip4/ADDRESS/tcp/PORT/p2p/PEER_ID."},
	NoAddress:          {Error, "Check that the server is running and joined through this swarm's --initial_peers. Without --identity_path it has a new peer ID after every start."},
	PrivateAddressOnly: {Error, "Start the server with --public_ip YOUR_ADDRESS --port PORT, or with --announce_maddrs, and forward that port to it. If the swarm lives on a private network, start the monitor with --dial-private on."},
	DNSFailed:          {Error, "Check the name's spelling and records: /dns4 needs an A record, /dns6 an AAAA record, /dnsaddr a TXT record."},
	PortClosed:         {Error, "Start the server if it has stopped. If it is running, give it a fixed --port, forward that port, and announce the same one with --public_ip or --announce_maddrs."},
	DialTimeout:        {Error, "Give the server a fixed --port, open it in the firewall and forward it on the router. Check that --public_ip is the address that the outside sees."},
	DialFailed:         {Error, "Check the announced address (--public_ip, --announce_maddrs), and try it from another network."},
	NotLibp2p:          {Error, "Check where the port is forwarded to, and that no proxy stands in between. Or move the server to a free --port."},
	WrongPeerID:        {Error, "Use the peer ID that answers, or start the server with the --identity_path that holds the expected key. Two servers on one machine each need their own --port."},
	RelayUnreachable:   {Error, "Restart the server so that it picks another relay. To need none, forward a port and pass --public_ip and --port."},
	RelayNoReservation: {Error, "Check that the server is running, and restart it so that it reserves a place on a relay. To need none, forward a port and pass --public_ip and --port."},
	WaitingForRelay:    {Info, "Wait: a server behind NAT can take 10 minutes to get a relay. If it has run for longer, forward a port and pass --public_ip and --port."},
	RelayLimited:       {Warning, "Forward a port and pass --public_ip and --port, so that clients connect directly. Or have the relay announce a public address with --announce_maddrs, which lifts its cap."},
	RPCMissing:         {Info, "Nothing, for a bootstrap peer, a server that is still loading, or a fork that lacks this call."},
	RPCTimeout:         {Error, "Look at the server's log, memory and GPU, and restart it. The firewall is not the cause."},
	RPCError:           {Error, "Look for the error in the server's log, and restart it. The firewall is not the cause."},
	BlocksNotServed:    {Warning, "If the server has just moved to other blocks, wait a few minutes for its old records to expire. Otherwise restart it, and check that no two servers share one --identity_path."},
	ReachableByOthers:  {Warning, "Check the firewall, routes and IPv6 of the machine that ran this check, and any address filter at the peer."},
	ClockSkew:          {Warning, "Synchronise its clock with NTP. hivemind refuses to join when clocks differ by over 3 s."},
	NotAnnouncing:      {Warning, "If it is meant to serve blocks, look in its log for a download in progress, and check its --initial_peers, --dht_prefix and clock."},
	RecordInvalid:      {Warning, "Update the software that wrote the record. Petals clients skip it too."},
	ExpiryImplausible:  {Warning, "Check the writer's clock and --expiration. Such a record can outlast its server and block later announcements."},
	ReplyInvalid:       {Warning, "Update or stop that node. The monitor read its keys from other nodes."},
	NotChecked:         {Warning, "Try again. If it lasts, check the monitor's open-file limit, load and network."},

	InferenceError:   {Error, "Look for the error in the server's log, check its GPU, and restart it."},
	InferenceTimeout: {Error, "Look at the server's GPU and log, and restart it. If it is only overloaded, add a server for its blocks."},
	InferenceInvalid: {Error, "Stop the server, delete its downloaded weights and start it again. If it runs in float16, try --torch_dtype bfloat16."},
	InferenceMissing: {Error, "Start the part of the server that runs its blocks, or update it so that it announces none that it does not serve."},
	InferenceSlow:    {Warning, "If other users keep it busy, add a server for its blocks. Otherwise check its GPU and its link, and start it with --throughput eval to measure its speed again."},
	InferenceUntried: {Info, "Nothing, for a fork with a protocol of its own. Try the model with that fork's client."},
	OutputDiffers:    {Error, "Check that the server has the same model and revision as the others. Delete its downloaded weights and start it again."},
	CacheFull:        {Warning, "Wait for its sessions to end, or restart it with a larger --attn_cache_tokens."},
	WrongOutput:      {Error, "Stop or mend the servers in doubt. Meanwhile, clients can avoid them with blocked_servers."},
	RouteFailed:      {Error, "Check that all servers under this --dht_prefix have the same model, and look in the log of the server that is named."},

	NewcomersCannotJoin: {Error, "Restart the bootstrap peer with the address of a running server in its --initial_peers."},
	BootstrapAlone:      {Error, "If servers are running, restart the bootstrap peer with the address of one in its --initial_peers, or restart them. If none is, start one with this peer in its --initial_peers."},
	UnreachableByOthers: {Error, "Open the server's port to everyone, in its firewall and in any security group, and check that --public_ip is the address that the outside sees. A restart will not help."},
	VantageUnknown:      {Warning, "Check that monitor, and its URL in vantage_points. Meanwhile it counts for no server, and against none."},
	LinkSlow:            {Warning, "Look for uploads or downloads that fill its link, and for packet loss, as on Wi-Fi. A restart will not help."},
	RelayUnneeded:       {Warning, "Restart the server with --public_ip and --port. While it believes that it needs a relay, it announces a fifth of its network speed and stays out of the DHT."},
	JoiningStuck:        {Warning, "Look in its log for a download that has stalled or a full disk, and restart it. Do not count on it for these blocks."},
	ModelMismatch:       {Error, "Check which models the servers have loaded. Two models must not share one --dht_prefix."},
	NoModels:            {Warning, "If its servers use a private prefix, name it with --model PREFIX:BLOCKS. If they list their models under another key, give it with --index-key. A swarm that only trains has no models."},

	BlocksMissing:         {Error, "Start a server for these blocks, with --block_indices START:END."},
	BlocksSingleServer:    {Info, "Add a second server for these blocks."},
	BlocksUnanswered:      {Warning, "Wait for the next crawl. If it lasts, check the monitor's network."},
	BootstrapDown:         {Error, "Start the bootstrap peer, with the --identity_path that it had before, or correct its address. swarmvitals doctor ADDRESS shows where the connection fails."},
	BootstrapNotAnswering: {Error, "Restart the bootstrap peer. If it refuses the calls, this swarm needs an authorisation that the monitor lacks."},
	SwarmSplit:            {Error, "Restart one bootstrap peer with the other in its --initial_peers, and give every server all of them."},
	FewReplicas:           {Warning, "Check that the announcing servers can reach other nodes, and that their clocks agree."},
	NodesNotAnswering:     {Warning, "Wait, if many servers have just left. Otherwise check the monitor's network, --dial-private and --dial-loopback."},
	MonitorClockSkew:      {Warning, "Synchronise this machine's clock with NTP. If it is right already, the swarm's clocks are wrong. The monitor judges expiry by the swarm's clock meanwhile."},
	MonitorLinkSlow:       {Warning, "Do not restart any server for this. Give the monitor a faster link or machine, or have it read less with --model and --only-configured-models."},
	CrawlFailed:           {Error, "Check the bootstrap peers and the monitor's network. The monitor keeps trying."},
	LimitReached:          {Warning, "Name the models that matter with --model, which come first, or use --only-configured-models."},

	BackendUnreachable:  {Error, "Start the server if it has stopped or frozen. If it is running, check its url, the address that it listens on and the firewall."},
	BackendUnhealthy:    {Error, "Wait, if it has just started. Otherwise look in its log, or in that of the proxy before it, and restart it."},
	BackendUnauthorized: {Error, "Set this backend's api_key to a key that the server accepts."},
	BackendForbidden:    {Error, "Ollama on loopback refuses an unfamiliar Host header: have the tunnel or proxy send localhost as the Host, or set OLLAMA_HOST. Otherwise check the proxy's access rules and api_key."},
	BackendReplyInvalid: {Error, "Check that url is the root of a model server, and that kind, if it is set, is right."},
	BackendLoading:      {Info, "Wait for its model to load."},
	BackendStalled:      {Error, "Look at the server's GPU and log, and restart it. Its own health check does not notice this."},
	BackendTrialFailed:  {Error, "Look for the error in the server's log, and restart it. For a gateway, check the key and the credit at its provider."},
	BackendUntried:      {Warning, "Set trial_model to a model of this backend that generates text, or remove trial_period. A rate limit passes by itself."},
	BackendNoModel:      {Error, "Install or load a model on it. For a gateway, check which models its api_key may use."},
	BackendModelFailed:  {Error, "Look for the error in the server's log. A damaged file and too little memory are common causes."},
	AliasUnmatched:      {Warning, "Write each of aliases as ALIAS: MODEL_ID, with an ID that this backend lists."},
	ModelNoBackend:      {Error, "Put the model back on a backend. If it was removed on purpose, this finding ends after a day."},
	EndpointDown:        {Error, "Start its containers, and check that their reports reach the monitor. If it was removed on purpose, this finding ends after a day."},
	ReplicaDown:         {Warning, "Start its container, and check that its reports reach the monitor. If it was removed on purpose, this finding ends after a day."},

	HistoryFailing:  {Warning, "Check the database and its disk. Recording resumes by itself."},
	HistoryLost:     {Warning, "To get the earlier history back, stop the monitor and restore history.db from a backup. Check the disk."},
	AlertsFailing:   {Warning, "Check the receiver with swarmvitals alerts test. The monitor keeps trying."},
	StoreFailing:    {Warning, "Check the server or folder named by --store. The monitor keeps trying."},
	SnapshotInvalid: {Warning, "Run the same release on every instance. The next published snapshot replaces this one."},
	LeaseFailing:    {Warning, "Check the PostgreSQL server named by --history. The election resumes by itself."},
	ConfigInvalid:   {Warning, "The monitor's log has the cause, and swarmvitals config check FILE finds a mistake in the file. Mend it and reload, since a restart would fail too."},
	RestartNeeded:   {Warning, "Restart the monitor, or undo those changes and reload."},
}
