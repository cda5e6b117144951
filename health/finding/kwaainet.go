package finding

// The clauses that several pieces of KwaaiNet's advice share.
const (
	kwaaiRestartShard = "Look for the error in the log of kwaainet shard serve, and restart that."
	kwaaiRejoin       = "KwaaiNet's clients read only the bootstrap peers, and its nodes announce there again within 6 minutes. " +
		"If they do not, check initial_peers in their config.yaml, and run kwaainet restart on them."
	kwaaiServe = "run kwaainet shard serve $text on an idle node. Spans must meet exactly, so keep to those numbers."
)
