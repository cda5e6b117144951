package finding

// Faults in a peer's records and conduct.
const (
	BlocksNotServed   Code = "blocks_not_served"
	ClockSkew         Code = "clock_skew"
	NotAnnouncing     Code = "not_announcing"
	RecordInvalid     Code = "record_invalid"
	ExpiryImplausible Code = "expiry_implausible"
	ReplyInvalid      Code = "reply_invalid"
	JoiningStuck      Code = "joining_stuck"
	RebalancingLoop   Code = "rebalancing_loop"
	RestartLoop       Code = "restart_loop"
)

// Their cases.
const (
	TwoClocks          Case = "clock_skew/two_clocks"
	OnlyANode          Case = "not_announcing/node"
	StoppedAnnouncing  Case = "not_announcing/stopped"
	OldRecords         Case = "blocks_not_served/moved"
	StrayRecord        Case = "record_invalid/stray"
	ExitedWhileLoading Case = "joining_stuck/exited"
)

var serverEntries = entries{
	Case(BlocksNotServed): {
		severity: Warning,
		means:    "It announces a block, and says that it does not host it.",
		summary:  "It announces $blocks of $model, and says that it does not host that block.",
		advice: "If the server has just moved to other blocks, wait a few minutes for its old records to expire. Otherwise restart it, and check " +
			"that no two servers share one --identity_path.",
		kwaaiNet: "If the node has just moved to other blocks, wait a few minutes for its old records to expire. Otherwise restart it, and check " +
			"that no two nodes share one --identity-key.",
	},
	OldRecords: {
		summary: "It has moved to other blocks, and clients still go by its old records.",
		advice:  "Wait up to 6 minutes for those to expire. A node that is stopped before it moves withdraws them at once.",
	},
	Case(ClockSkew): {
		severity: Warning,
		means:    "Its clock is over 3 s from the swarm's, at which hivemind refuses to join.",
		summary:  "Its clock is $skew the swarm's.",
		advice:   "Synchronise its clock with NTP. hivemind refuses to join when clocks differ by over 3 s.",
	},
	TwoClocks: {
		summary: "The only node's clock is $skew the checking machine's. With no third clock to compare, either may be wrong.",
		advice:  "Check both machines with timedatectl, and synchronise them with NTP. hivemind refuses to join when clocks differ by over 3 s.",
	},
	Case(NotAnnouncing): {
		severity: Warning,
		means:    "It runs, and has no live record.",
		summary:  "It answers, and announces no block of any listed model.",
		advice: "If it is meant to serve blocks, look in its log for a download in progress, check its --initial_peers, --dht_prefix and clock, " +
			"and restart it.",
		kwaaiNet: "If it is meant to serve blocks, look in its log for a download in progress, check its initial_peers and clock, and restart it.",
	},
	OnlyANode: {
		severity: Info,
	},
	StoppedAnnouncing: {
		summary: "It is still running, and its records have expired: it no longer announces its blocks.",
		advice: "Restart it. A server can stop announcing after an outage of the network, with nothing in its log. If it happens again, check its " +
			"clock and its way to the bootstrap peers.",
	},
	Case(RecordInvalid): {
		severity: Warning,
		means:    "A record was skipped, as Petals clients skip it.",
		summary:  "A record under $name was skipped: $text.",
		advice:   "Update the software that wrote the record. Petals clients skip it too.",
		explains: []Case{Case(NotAnnouncing), OnlyANode, StoppedAnnouncing},
	},
	StrayRecord: {
		summary: "The record $labels under $name was skipped: $text.",
	},
	Case(ExpiryImplausible): {
		severity: Warning,
		means:    "Its record does not expire within 30 days, and can block later ones.",
		summary:  "Its record for $model does not expire within 30 days.",
		advice:   "Check the writer's clock and --expiration. Such a record can outlast its server and block later announcements.",
		kwaaiNet: "Check the writer's clock. Such a record can outlast its node and block later announcements.",
	},
	Case(ReplyInvalid): {
		severity: Warning,
		summary:  "Its DHT replies break the protocol or the size limit.",
		advice:   "Update or stop that node. The monitor read its keys from other nodes.",
	},
	Case(JoiningStuck): {
		severity: Warning,
		means:    "It has been loading for over an hour, or accepts no connection while it loads.",
		summary:  "It has been loading $blocks for at least $duration.",
		advice:   "Look in its log for a download that has stalled or a full disk, and restart it. Do not count on it for these blocks.",
		kwaaiNet: "Its load has probably failed. " + kwaaiRestartShard,
	},
	ExitedWhileLoading: {
		summary: "It announces that it is loading $blocks, and has exited or cannot be reached. $causes",
		advice:  "Look at the end of its log, for a lack of memory or disk space, and start it again. If it is running: $causes_advice",
	},
	Case(RebalancingLoop): {
		severity: Warning,
		means:    "Its own balancing has moved it four times in six hours.",
		summary:  "Its balancing has moved it $count times in $duration, and it serves nothing while it loads.",
		advice:   "Keep it in one place: restart it with --block_indices START:END, or with --balance_quality 0.",
		kwaaiNet: "Keep it in one place: run kwaainet shard serve with --start-block and --blocks, and without --auto-rebalance.",
	},
	Case(RestartLoop): {
		severity: Warning,
		means:    "It has started to load the same blocks four times in six hours.",
		summary:  "It has started to load the same blocks $count times in $duration, and it serves nothing while it loads.",
		advice:   "Look in its log for why it stops, such as a lack of GPU memory or a failed check of its reachability.",
	},
}
