package finding

// Faults of the swarm as a whole, of its bootstrap peers, and of a crawl.
const (
	BootstrapDown         Code = "bootstrap_down"
	BootstrapNotAnswering Code = "bootstrap_not_answering"
	BootstrapAlone        Code = "bootstrap_alone"
	BootstrapStale        Code = "bootstrap_stale"
	NewcomersCannotJoin   Code = "newcomers_cannot_join"
	SwarmSplit            Code = "swarm_split"
	FewReplicas           Code = "few_replicas"
	NodesNotAnswering     Code = "nodes_not_answering"
	NoModels              Code = "no_models"
	VantageUnknown        Code = "vantage_unknown"
	CrawlFailed           Code = "crawl_failed"
	LimitReached          Code = "limit_reached"
)

// Their cases.
const (
	BootstrapSilent          Case = "bootstrap_not_answering/silent"
	BootstrapRefuses         Case = "bootstrap_not_answering/refuses"
	BootstrapNoNode          Case = "bootstrap_not_answering/no_node"
	BootstrapBroken          Case = "bootstrap_not_answering/broken"
	OneBootstrapAlone        Case = "bootstrap_alone/one"
	NobodyCanJoin            Case = "newcomers_cannot_join/no_server"
	VantageShutOut           Case = "newcomers_cannot_join/vantage"
	EntranceDown             Case = "newcomers_cannot_join/down"
	EntranceOnlyForUs        Case = "newcomers_cannot_join/only_for_us"
	EntranceSkewed           Case = "newcomers_cannot_join/clock"
	EntranceEmpty            Case = "newcomers_cannot_join/empty"
	EntranceUnrouted         Case = "newcomers_cannot_join/no_routing"
	EntranceStale            Case = "newcomers_cannot_join/stale"
	EntranceWithoutAddresses Case = "newcomers_cannot_join/no_addresses"
	EntranceElsewhere        Case = "newcomers_cannot_join/elsewhere"
	SomeServersUnfound       Case = "swarm_split/some"
	CrawlInterrupted         Case = "crawl_failed/interrupted"
	CrawlCutShort            Case = "crawl_failed/cut_short"
	IndexUnread              Case = "crawl_failed/index"
	TooManyModels            Case = "limit_reached/models"
	ModelsTooLong            Case = "limit_reached/model_length"
	TooManyRecords           Case = "limit_reached/records"
	TooManyServers           Case = "limit_reached/probes"
	TooManyInvalid           Case = "limit_reached/invalid"
	TooManyEntries           Case = "limit_reached/memory"
	LookupOutOfTime          Case = "limit_reached/time"
	TooManyNodes             Case = "limit_reached/nodes"
	KeyTooLarge              Case = "limit_reached/reply"
)

var swarmEntries = entries{
	Case(BootstrapDown): {
		severity: Error,
		means:    "An initial peer cannot be reached.",
		summary:  "Bootstrap peer $peer cannot be reached. $causes",
		advice: "Start the bootstrap peer, with the --identity_path that it had before, or correct its address. swarmvitals doctor ADDRESS shows " +
			"where the connection fails.",
		kwaaiNet: "Start that node with kwaainet start, the same --port and its old identity.key, or correct its address.",
	},
	Case(BootstrapNotAnswering): {
		severity: Error,
		means:    "An initial peer connects, and does not answer DHT calls.",
		summary:  "Bootstrap peer $peer had not answered when the crawl ended.",
		advice:   "Restart the bootstrap peer. If it refuses the calls, this swarm needs an authorisation that the monitor lacks.",
	},
	BootstrapSilent: {
		summary: "Bootstrap peer $peer connects, and never answers DHT look-ups: it hangs or is overloaded.",
		advice:  "Look at the bootstrap peer's load and log, and restart it. If it is overloaded, add another.",
	},
	BootstrapRefuses: {
		summary: "Bootstrap peer $peer connects, and refuses DHT calls.",
	},
	BootstrapNoNode: {
		summary: "Bootstrap peer $peer connects, and is not a hivemind DHT node, or runs in client mode.",
	},
	BootstrapBroken: {
		summary: "Bootstrap peer $peer connects, and breaks off DHT calls or answers them with nonsense.",
	},
	Case(BootstrapAlone): {
		severity: Error,
		means:    "An initial peer answers, and knows no other node.",
		summary: "Bootstrap peer $peer answers, and knows no other node. Either no server has joined it, or it has restarted with an empty table " +
			"and the servers carry on without it.",
		advice: "If servers are running, restart the bootstrap peer with the address of one in its --initial_peers, or restart them. If none is, " +
			"start one with this peer in its --initial_peers.",
		kwaaiNet: kwaaiRejoin,
	},
	OneBootstrapAlone: {
		severity: Warning,
		summary:  "Bootstrap peer $peer knows no other node, so a client that is given only this one cannot join.",
		advice:   "Restart it with another bootstrap peer in its --initial_peers.",
		kwaaiNet: kwaaiRejoin,
	},
	Case(BootstrapStale): {
		severity: Error,
		means:    "An initial peer names only nodes that are gone.",
		summary:  "Bootstrap peer $peer answers, and its table is stale: it names ${count:node}, and none of them answers.",
		advice: "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join " +
			"it again. Two bootstrap peers that name each other in --initial_peers prevent this.",
		kwaaiNet: kwaaiRejoin,
		explains: []Case{Case(NodesNotAnswering), Case(NoModels)},
	},
	Case(NewcomersCannotJoin): {
		severity: Error,
		means:    "Servers are alive, and the initial peers do not lead a new client to them.",
		summary:  "A new client finds $count of the ${total:live server}. $causes",
		advice:   "$causes_advice",
	},
	NobodyCanJoin: {
		summary: "The swarm is alive, and a new client cannot join it. $causes",
	},
	VantageShutOut: {
		severity: Warning,
		summary:  "A new client can join from the monitor's network, and not from that of vantage point $name.",
		advice:   "Open the bootstrap peers' ports to everyone. That monitor's own page says what fails there.",
	},
	EntranceDown: {
		summary: "$causes",
		advice: "Start the bootstrap peer, or open its port, with the --identity_path and --host_maddrs that it had before. Put the address of a " +
			"running server in its --initial_peers, or it comes back without the swarm.",
		kwaaiNet: "Start that node with kwaainet start, the same --port and its old identity.key, or correct its address.",
	},
	EntranceOnlyForUs: {
		severity: Warning,
		summary:  "$causes That is what a new client meets, although it answers the monitor.",
	},
	EntranceSkewed: {
		summary: "Bootstrap peer $peer has a clock that is $skew the swarm's, at which clients refuse to start.",
		advice:  "Synchronise the bootstrap peer's clock with NTP.",
	},
	EntranceEmpty: {
		summary: "Bootstrap peer $peer answers, and knows no other node: it has probably restarted with an empty table.",
		advice: "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join " +
			"it again. Two bootstrap peers that name each other in --initial_peers prevent this.",
		kwaaiNet: kwaaiRejoin,
	},
	EntranceUnrouted: {
		summary:  "Bootstrap peer $peer answers, and offers no peer routing, so it gives no addresses.",
		advice:   "Run the bootstrap peer as a full DHT node, as run_dht does, and not in client mode.",
		kwaaiNet: "Update that node with kwaainet update, and restart it.",
	},
	EntranceStale: {
		summary: "Bootstrap peer $peer answers, and names only nodes that are gone.",
		advice: "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join " +
			"it again. Two bootstrap peers that name each other in --initial_peers prevent this.",
		kwaaiNet: kwaaiRejoin,
	},
	EntranceWithoutAddresses: {
		summary:  "Bootstrap peer $peer leads to the servers' records, and not to their addresses.",
		advice:   "Give the servers an address that the bootstrap peer can reach, with --public_ip and --port, and restart them.",
		kwaaiNet: "Give the nodes an address that the bootstrap peer can reach: run kwaainet start with --public-ip and --port.",
	},
	EntranceElsewhere: {
		summary: "Bootstrap peer $peer answers, and leads to other nodes than those of the servers: the swarm has split, or those servers are shut " +
			"off from it or have joined another.",
		advice: "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join " +
			"it again. Two bootstrap peers that name each other in --initial_peers prevent this.",
		kwaaiNet: kwaaiRejoin,
	},
	Case(SwarmSplit): {
		severity: Error,
		means:    "The initial peers lead to sets of nodes that do not know each other.",
		summary:  "The bootstrap peers $peers lead to sets of nodes that do not know each other.",
		advice:   "Restart one bootstrap peer with the other in its --initial_peers, and give every server all of them.",
		kwaaiNet: "List all bootstrap peers under initial_peers in every node's config.yaml, and run kwaainet restart.",
	},
	SomeServersUnfound: {
		severity: Warning,
		summary:  "The initial peers lead a new client to only $count of the $total live servers.",
		advice: "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join " +
			"it again. Two bootstrap peers that name each other in --initial_peers prevent this.",
		kwaaiNet: kwaaiRejoin,
	},
	Case(FewReplicas): {
		severity: Warning,
		means:    "Some keys' entries are on one node, where five should hold them.",
		summary:  "Keys whose entries are on one node only, where five should hold them: $count, such as $name.",
		advice:   "Check that the announcing servers can reach other nodes, and that their clocks agree.",
	},
	Case(NodesNotAnswering): {
		severity: Warning,
		means:    "Most DHT nodes did not answer, so records may be missing.",
		summary:  "$count of the $total DHT nodes that were asked did not answer, so records may be missing.",
		advice:   "Wait, if many servers have just left. Otherwise check the monitor's network, --dial-private and --dial-loopback.",
	},
	Case(NoModels): {
		severity: Warning,
		means:    "The DHT works, and no index lists a model.",
		summary:  "The DHT works, with ${count:node}, and lists no model.",
		advice: "If its servers use a private prefix, name it with --model PREFIX:BLOCKS. If they list their models under another key, give it " +
			"with --index-key. A swarm that only trains has no models.",
	},
	Case(VantageUnknown): {
		severity: Warning,
		means:    "A vantage point is down, has old data or watches another swarm.",
		summary:  "Vantage point $name is not used. $text",
		advice:   "Check that monitor, and its URL in vantage_points. Meanwhile it counts for no server, and against no new one.",
	},
	Case(CrawlFailed): {
		severity: Error,
		summary:  "No node of the swarm answered.",
		advice:   "Check the bootstrap peers and the monitor's network. The monitor keeps trying.",
	},
	CrawlInterrupted: {
		summary: "The crawl was interrupted.",
	},
	CrawlCutShort: {
		summary: "The monitor could not read all of the swarm in time.",
	},
	IndexUnread: {
		summary: "The nodes that hold the model index do not send it, and no model is configured with --model.",
	},
	Case(LimitReached): {
		severity: Warning,
		summary:  "A limit of the crawl was reached.",
		advice:   "Name the models that matter with --model, which come first, or use --only-configured-models.",
	},
	TooManyModels: {
		summary: "$count indexed models were left out: a crawl reads at most 256 models and 65,536 blocks.",
	},
	ModelsTooLong: {
		summary: "Indexed models of over 4,096 blocks were left out: $count, such as $name.",
	},
	TooManyRecords: {
		summary: "Some records were left out: a crawl keeps at most 10,000 peers and 32 MiB of records.",
	},
	TooManyServers: {
		summary: "So many servers were announced that some were not checked.",
	},
	TooManyInvalid: {
		summary: "Over $count records are invalid, and only that many are listed.",
		advice:  "Find the node that writes them from the listed subkeys. Valid records are not affected.",
	},
	TooManyEntries: {
		summary: "The DHT holds more entries than fit the memory set aside for them, and some were left out.",
		advice:  "Look for a node that floods the DHT, and name the models that matter with --model, which are read first and need no index.",
	},
	LookupOutOfTime: {
		summary: "The lookup ran out of time before every node had answered.",
		advice:  "Look for a node that floods the DHT, and name the models that matter with --model, which are read first and need no index.",
	},
	TooManyNodes: {
		summary: "The swarm names over 12,000 nodes, and the rest were left out.",
		advice:  "Look for a node that floods the DHT, and name the models that matter with --model, which are read first and need no index.",
	},
	KeyTooLarge: {
		summary: "The nodes that hold $name answer other calls and never the one for it: its entries probably exceed the 4 MiB of a reply.",
		advice:  "Look for a node that floods the DHT, and name the models that matter with --model, which are read first and need no index.",
	},
}
