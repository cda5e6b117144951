package finding

// Faults that a trial of inference finds.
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
	UseFailed        Code = "use_failed"
	SessionsLimited  Code = "sessions_limited"
	WeightsUnused    Code = "weights_unused"
	TrialsBehind     Code = "trials_behind"
)

// Their cases.
const (
	SessionEnded     Case = "inference_error/ended"
	NotANumber       Case = "inference_invalid/not_a_number"
	SlowerThanUsual  Case = "inference_slow/than_usual"
	OtherProtocol    Case = "inference_untried/protocol"
	OtherEncoding    Case = "inference_untried/encoding"
	NotRetried       Case = "inference_untried/since_fault"
	BackWithoutCalls Case = "inference_untried/restarted"
	OutputDisputed   Case = "output_differs/no_majority"
	CacheShort       Case = "cache_full/short"
	NoRoom           Case = "cache_full/blocks"
	WrongOutputs     Case = "wrong_output/several"

	NeverLoaded        Case = "inference_error/not_loaded"
	OutputUnchanged    Case = "inference_invalid/unchanged"
	BlocksUnchanged    Case = "output_differs/unchanged"
	OutputInconsistent Case = "output_differs/itself"
	OutputNotOfWeights Case = "output_differs/weights"
	OutputNotOfTrusted Case = "output_differs/trusted"
	UseWrong           Case = "use_failed/wrong"
	UseLost            Case = "use_failed/blocks"
	OnlyShortSessions  Case = "sessions_limited/blocks"
	WeightsNotCovered  Case = "weights_unused/not_covered"
	WeightsAbsent      Case = "weights_unused/absent"
	WeightsOfAnother   Case = "weights_unused/another_model"
	WeightsUnmatched   Case = "weights_unused/no_such_model"
)

// reinstall is the advice for a server whose program, and not its weights, computes wrongly.
const reinstall = "Stop the server, reinstall its program with the versions of its libraries that it asks for, and start it again."

var inferenceEntries = entries{
	Case(InferenceError): {
		severity: Error,
		summary:  "A step of inference returns an error.",
		advice:   "Look for the error in the server's log, check its GPU, and restart it.",
		kwaaiNet: kwaaiRestartShard,
	},
	SessionEnded: {
		summary: "It ends a session of inference without an answer.",
	},
	NeverLoaded: {
		summary: "It announces itself online, and answers a step of inference that it has not loaded its blocks.",
		advice:  "If that lasts, its load has failed. Look for the cause in its log, and restart it.",
	},
	Case(InferenceTimeout): {
		severity: Error,
		summary:  "It answers, and a step of inference does not come back.",
		advice:   "Look at the server's GPU and log, and restart it. If it is only overloaded, add a server for its blocks.",
		kwaaiNet: "Restart kwaainet shard serve. If it is only overloaded, add a node with the same span.",
	},
	Case(InferenceInvalid): {
		severity: Error,
		summary:  "A step of inference returns something other than its hidden states.",
		advice:   "Stop the server, delete its downloaded weights and start it again. If it runs in float16, try --torch_dtype bfloat16.",
		kwaaiNet: "Stop the node, delete its downloaded weights and start it again.",
	},
	NotANumber: {
		summary: "A step of inference returns NaN or infinity.",
	},
	OutputUnchanged: {
		summary: "A step of inference returns its input unchanged, so it computes nothing.",
		advice:  reinstall,
	},
	Case(InferenceMissing): {
		severity: Error,
		summary:  "It announces itself online, and offers no protocol for inference.",
		advice:   "Start the part of the server that runs its blocks, or update it so that it announces none that it does not serve.",
		kwaaiNet: "Its shard has stopped, and its node goes on announcing it for up to 6 minutes. " + kwaaiRestartShard,
	},
	Case(InferenceSlow): {
		severity: Warning,
		means:    "A step takes over five times as long as it announces, or as is usual.",
		summary:  "A token takes $duration through its blocks, where it announces $usual.",
		advice: "If other users keep it busy, add a server for its blocks. Otherwise check its GPU and its link, and start it with --throughput " +
			"eval to measure its speed again.",
		kwaaiNet: "If other users keep it busy, add a node for its blocks. Otherwise check its GPU and its link, and run kwaainet benchmark to " +
			"measure its speed again.",
	},
	SlowerThanUsual: {
		summary: "A token takes $duration through its blocks, where it usually takes $usual.",
		advice:  "If other users keep it busy, add a server for its blocks. Otherwise check its GPU's heat and other work, and its link.",
	},
	Case(InferenceUntried): {
		severity: Info,
		summary:  "It does not say enough of itself for a session of inference.",
		advice:   "Nothing, for a fork with a protocol of its own. Try the model with that fork's client.",
	},
	OtherProtocol: {
		summary: "It offers inference over a protocol that the monitor does not speak.",
	},
	OtherEncoding: {
		summary: "It answers a step of inference in an encoding that the monitor does not read.",
	},
	NotRetried: {
		severity: Warning,
		summary:  "Its last trial failed, and no trial has shown since that it works. $causes",
		advice:   "Wait for its next trial. If trials are off, turn them on with --inference on until it has passed.",
	},
	BackWithoutCalls: {
		summary: "It connects again, and does not offer a server's calls, as when it is still starting.",
		advice:  "Wait for its next trial.",
	},
	Case(OutputDiffers): {
		severity: Error,
		means:    "Its output is not that of the weights, a trusted server or the others, or it contradicts itself.",
		summary:  "Its output for $blocks is not that of $peers. More servers agree with them than with it.",
		advice:   "Check that the server has the same model and revision as the others. Delete its downloaded weights and start it again.",
	},
	OutputDisputed: {
		severity: Warning,
		summary:  "Its output for $blocks is not that of $peers. There is no majority, so either side may be the wrong one.",
		advice: "Compare the model, revision and downloaded files of both sides. One more server for these blocks decides it, " +
			"and so do --weights and --trusted-servers on the monitor.",
	},
	OutputNotOfWeights: {
		summary: "Its output for $blocks is not what the model's weights give.",
		advice: "Check that the server has the same model and revision as the monitor's --weights. Delete its downloaded weights and start it " +
			"again.",
	},
	OutputNotOfTrusted: {
		summary: "Its output for $blocks is not that of $peers, which the monitor's operator trusts.",
	},
	OutputInconsistent: {
		summary: "It contradicts itself on $blocks: the same tokens give other output $text.",
		advice:  "Check the server's GPU. " + reinstall,
	},
	BlocksUnchanged: {
		summary: "In some sessions it returns the input of $blocks unchanged.",
		advice:  reinstall,
	},
	Case(UseFailed): {
		severity: Warning,
		means:    "Short sessions pass, and long prompts, batches, training or an adapter fail.",
		summary:  "Short sessions pass on it, and a trial of $text fails.",
		advice:   "Look for the error in the server's log. If it ran out of memory, restart it with fewer blocks or a smaller --attn_cache_tokens.",
		kwaaiNet: "Look for the error in the node's log. If it ran out of memory or time, restart it with fewer blocks.",
	},
	UseWrong: {
		summary: "Short sessions pass on it, and a trial of $text gives wrong numbers, which a client does not notice.",
		advice:  "Check the server's GPU. " + reinstall,
	},
	UseLost: {
		severity: Error,
		summary:  "$name cannot be relied on for $text on $blocks, because of server $peer.",
		advice:   "On server $peer: $causes_advice",
	},
	Case(SessionsLimited): {
		severity: Warning,
		means:    "It refuses a session of 2,048 tokens.",
		summary:  "It refuses sessions of over ${count:token}, where a usual one takes 2,048.",
		advice:   "Restart the server without --inference_max_length, or with 2048 or more.",
		kwaaiNet: "Add a node that allows longer sessions.",
	},
	OnlyShortSessions: {
		summary:  "Sessions of $name are limited to ${count:token}, since no server of $blocks allows the usual 2,048.",
		advice:   "Restart server $peer with a larger --inference_max_length, or add a server for these blocks.",
		kwaaiNet: "Add a node that allows longer sessions.",
	},
	Case(WeightsUnused): {
		severity: Warning,
		means:    "A folder of weights is unreadable, not covered or another model's.",
		summary:  "The folder of weights for $name cannot be read, so no new output is checked against it.",
		advice:   "Check that --weights names a whole download of the model, with its config.json and safetensors files.",
	},
	WeightsNotCovered: {
		severity: Info,
		summary:  "The weights for $name, of the architecture $text, are not covered, so its servers are checked without them.",
		advice:   "Unquantised Llama, Mistral, Qwen 2 and Mixtral are covered. For other models, name your own servers with --trusted-servers.",
	},
	WeightsAbsent: {
		severity: Info,
		summary:  "The folder of weights for $name has no whole block in safetensors files, so its servers are checked without them.",
		advice:   "Nothing, if the folder is only there to size volunteers' GPUs. To have output checked, add the model's safetensors files.",
	},
	WeightsOfAnother: {
		summary: "The folder of weights for $name is of a model with ${count:block}, which is another, so it is not used.",
	},
	WeightsUnmatched: {
		summary: "There are weights for $name, and the swarm has no model with that prefix.",
		advice:  "Give --weights the model's DHT prefix, as swarmvitals status shows it.",
	},
	Case(TrialsBehind): {
		severity: Warning,
		means:    "The monitor cannot keep up with its trials.",
		summary:  "The monitor is behind with its trials of inference: it has ${count:trial} waiting, for up to $duration. Its period is $usual.",
		advice:   "Watched models' routes and sole servers go first. Lengthen --inference-period, or read less with --only-configured-models.",
	},
	Case(CacheFull): {
		severity: Warning,
		means:    "A server or a model has no room for a session.",
		summary:  "It has no room in its cache for even a short session.",
		advice:   "Wait for its sessions to end, or restart it with a larger $cache_flag.",
		kwaaiNet: "Wait for its sessions to end.",
	},
	CacheShort: {
		summary: "Its cache has room for ${count:token}, where a usual session takes 2,048.",
	},
	NoRoom: {
		summary:  "$name has no room for a session of 2,048 tokens on $blocks.",
		advice:   "Wait for sessions to end, add a server for these blocks, or restart theirs with a larger $cache_flag.",
		kwaaiNet: "Wait for sessions to end, or add a node for these blocks.",
	},
	Case(WrongOutput): {
		severity: Error,
		means:    "A client can get wrong output without noticing.",
		summary:  "A client of $name can get wrong output without noticing, if it is routed through server $peer.",
		advice:   "Stop or mend the servers in doubt. Meanwhile, clients can avoid them with blocked_servers.",
		kwaaiNet: "Stop or mend the nodes in doubt.",
	},
	WrongOutputs: {
		summary: "A client of $name can get wrong output without noticing: the output of $count servers is in doubt, $peers among them.",
	},
	Case(RouteFailed): {
		severity: Error,
		means:    "Each server of the route passes alone, and together they fail.",
		summary:  "Each server of the route passes alone, and together they fail at server $peer.",
		advice:   "Check that all servers under this --dht_prefix have the same model, and look in the log of the server that is named.",
		kwaaiNet: "Check that all of the model's nodes have the same weights, and look in the log of the node that is named.",
	},
}
