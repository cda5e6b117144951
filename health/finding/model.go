package finding

// Faults of a model.
const (
	AdapterMissing     Code = "adapter_missing"
	BlocksImbalanced   Code = "blocks_imbalanced"
	BlocksMissing      Code = "blocks_missing"
	BlocksSingleServer Code = "blocks_single_server"
	BlocksUnanswered   Code = "blocks_unanswered"
	BlocksUnverified   Code = "blocks_unverified"
	ModelMismatch      Code = "model_mismatch"
	SpansDoNotTile     Code = "spans_do_not_tile"
)

// Their cases.
const (
	BlocksLoading    Case = "blocks_missing/loading"
	BlocksFailing    Case = "blocks_missing/failing"
	BlocksMaybeLost  Case = "blocks_missing/maybe_lost"
	ServerFails      Case = "blocks_missing/server_fails"
	ServerSilent     Case = "blocks_missing/server_silent"
	SomeoneLoads     Case = "blocks_missing/someone_loads"
	LoaderStuck      Case = "blocks_missing/loader_stuck"
	StillServedWhole Case = "blocks_missing/served_whole"
	MoreServers      Case = "blocks_missing/more_servers"
	SpanOverlaps     Case = "spans_do_not_tile/overlap"
	BlocksUnchecked  Case = "blocks_unverified/unchecked"
	ConfiguredLength Case = "model_mismatch/configured_length"
	ServedLength     Case = "model_mismatch/served_length"
	OtherPrefix      Case = "model_mismatch/prefix"
	OtherRepository  Case = "model_mismatch/repository"
	SpanTooLong      Case = "model_mismatch/span"
)

var modelEntries = entries{
	Case(BlocksMissing): {
		severity: Error,
		means:    "No server that works holds some blocks.",
		summary:  "$name has no online server for $blocks. $causes",
		advice:   "Start a server with $text, or with a part of that range.",
		kwaaiNet: "To mend it, " + kwaaiServe,
	},
	BlocksLoading: {
		advice:   "Wait until the joining servers have loaded them.",
		kwaaiNet: "Look in that node's log, since a load that has failed looks the same from outside. If it has, " + kwaaiServe,
	},
	BlocksFailing: {
		summary:  "$name has no working server for $blocks. $causes",
		advice:   "$causes_advice Otherwise, start a server with $text, or with a part of that range.",
		kwaaiNet: "$causes_advice Otherwise, " + kwaaiServe,
	},
	BlocksMaybeLost: {
		advice: "See first whether its servers are running: the bootstrap peer may have lost them.",
	},
	ServerFails: {
		summary: "Server $peer is online and does not work: $causes",
		advice:  "On server $peer: $causes_advice",
	},
	ServerSilent: {
		summary: "Server $peer is still running, and no longer announces them.",
		advice:  "Restart server $peer.",
	},
	SomeoneLoads: {
		summary: "Someone is loading $blocks.",
		advice:  noAdvice,
	},
	LoaderStuck: {
		summary: "Server $peer announces that it is loading, and is stuck.",
		advice:  noAdvice,
	},
	StillServedWhole: {
		summary: "The whole model is still served by ${count:node}, from Ollama.",
		advice:  noAdvice,
	},
	MoreServers: {
		summary: "It takes $count new servers to make the model whole.",
		advice:  noAdvice,
	},
	Case(SpansDoNotTile): {
		severity: Error,
		means:    "A KwaaiNet model's spans cover its blocks, and do not meet exactly.",
		summary:  "The spans of $name do not meet exactly, so no client gets through $blocks. $causes",
		advice:   "To mend it, " + kwaaiServe,
	},
	SpanOverlaps: {
		summary: "A client goes on with server $peer, which always runs its whole span: $blocks would run twice, and the output would be rubbish.",
	},
	Case(AdapterMissing): {
		severity: Warning,
		means:    "Some blocks have no working server with an adapter, so a client that uses it gets no tokens.",
		summary:  "The adapter $text of $name has no server for $blocks, so a client that uses it gets no tokens.",
		advice:   "Restart a server of those blocks with the adapter added to its --adapters, or see whether swarmvitals plan moves one that has it there.",
	},
	Case(BlocksImbalanced): {
		severity: Warning,
		means:    "One move would more than double the weakest block's throughput.",
		summary:  "The weakest block of $name has $count tokens/s. Moving server $peers to $blocks would give it $total.",
		advice:   "Restart server $peers with $text. For all the moves that are worth making, see the model's page or swarmvitals plan.",
	},
	Case(BlocksSingleServer): {
		severity: Info,
		means:    "One departure would take some blocks down.",
		summary:  "Only server $peer holds $blocks of $name.",
		advice:   "Add a second server for these blocks.",
		kwaaiNet: "Add a second node with exactly this span.",
	},
	Case(BlocksUnanswered): {
		severity: Warning,
		means:    "No node answered for some blocks.",
		summary:  "No node answered for $blocks of $name.",
		advice:   "Wait for the next crawl. If it lasts, check the bootstrap peers and the monitor's network.",
	},
	Case(BlocksUnverified): {
		severity: Warning,
		means:    "Some blocks are only on servers that are not known to work.",
		summary:  "$name has $blocks only on servers that are not known to work, such as $peer. $causes",
		advice:   "On server $peer: $causes_advice",
	},
	BlocksUnchecked: {
		summary: "$name has $blocks only on servers that were not checked, such as $peer.",
		advice:  "Wait for the next crawl.",
	},
	Case(ModelMismatch): {
		severity: Error,
		means:    "The settings, an index or a server disagree on a model's prefix or length.",
		summary:  "$name gives $model $count blocks, and the index $text gives it $total.",
		advice:   "Check which models the servers have loaded. Two models must not share one --dht_prefix.",
		kwaaiNet: "Check which models the nodes have loaded.",
	},
	ConfiguredLength: {
		summary: "The configuration gives $model $count blocks, and the index $text gives it $total.",
		advice: "Set the length to num_hidden_layers in the model's config.json, as in --model $model:$total. If the configured one is right, " +
			"some server runs another model under this prefix.",
	},
	ServedLength: {
		summary: "The configuration gives $model $count blocks, and server $peers serves $blocks.",
		advice: "Set the length to num_hidden_layers in the model's config.json, as in --model $model:$total. If the configured one is right, " +
			"that server runs another model under this prefix.",
	},
	OtherPrefix: {
		summary: "No server uses the configured prefix $model. The index lists a model of that name under the prefix $name, with $total blocks.",
		advice:  "If that is the model, name it by its DHT prefix: --model $name:$total. Otherwise its own servers are gone.",
	},
	OtherRepository: {
		severity: Warning,
		summary:  "$name and the index $text name different repositories for $model: $labels.",
	},
	SpanTooLong: {
		severity: Warning,
		summary:  "It announces $blocks of $model, which has $count.",
	},
}
