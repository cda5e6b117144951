package templates

// term is a word that the pages explain where they use it.
type term struct{ id, name, meaning string }

// terms is rendered once on each page, however many buttons point at an entry.
var terms []term

func define(id, name, meaning string) term {
	terms = append(terms, term{id, name, meaning})
	return terms[len(terms)-1]
}

var (
	termBlocks       = define("blocks", "Blocks", "A model is a chain of transformer blocks, counted from 0, and each server hosts a run of them. The model works only while every block has a server that works. Blocks 40–47 are 40:48 to Petals' --block_indices.")
	termState        = define("state", "State", "Online: it says that it is serving, and the monitor has not found it unreachable. Joining: still loading its blocks. Unreachable: it says that it is online, but the monitor cannot connect. Offline: it has said that it is leaving. Idle: it is up, and has not been asked to serve blocks. Whole model: it serves models from Ollama, and no blocks. Failing: it is online and does not work, so it does not count. Not found: the initial peers do not lead a new client to it. Not verified: it has not been reached lately, or not been tried since it failed. Differs: its output is not that of other servers. Full: its cache has no room. Capped: its relay lets too little through for inference.")
	termServer       = define("server", "Server", "Its --public_name, if it has one, and the end of its peer ID. Anyone can announce any name.")
	termSpeed        = define("speed", "Estimated speed", "Tokens a second for one client on the fastest route. It is an estimate from the rates and pings that servers report of themselves, not a measurement.")
	termRoute        = define("route", "Fastest route", "The chain of working servers that a Petals client would choose, going by their own rates, pings and cache. Servers whose output is in doubt are the last resort.")
	termBottleneck   = define("bottleneck", "Bottleneck", "The blocks with the lowest summed throughput. They limit how many clients the model can serve at once.")
	termThroughput   = define("throughput", "Throughput", "Tokens a second through one block, as the server reports it. A block's throughput is the sum over its working servers.")
	termRates        = define("rates", "Inference, forward and network rates", "Tokens a second that the server measured on itself: generating one token at a time through a block, passing a batch through a block, and what its connection can carry.")
	termPrecision    = define("precision", "Precision", "The number type that the server computes in, and how its weights are quantised.")
	termAdapters     = define("adapters", "Adapters", "LoRA adapters that the server has loaded with --adapters. A client can ask for one of them.")
	termCache        = define("cache", "Cache", "Tokens of attention cache still free for each block. When it runs low, new sessions wait or are refused.")
	termConnection   = define("connection", "Connection", "Direct: clients can dial the server. Relay: it is behind NAT or a firewall, so traffic goes through another peer, which is slower. The ping in the table of servers is the median round trip from other servers.")
	termPings        = define("pings", "Pings", "Round trips that servers measure to those that could follow them in a route.")
	termVersion      = define("version", "Version", "The release of Petals, or of a fork, that the server says it runs.")
	termPrefix       = define("prefix", "DHT prefix", "The name under which servers announce this model's blocks. Servers and clients must use the same one.")
	termBootstrap    = define("bootstrap", "Bootstrap peers", "The well-known nodes through which servers and clients join the swarm. One is online if it answered a DHT call in the last crawl.")
	termContributor  = define("contributors", "Top contributors", "Blocks of the operator's configured models under each --public_name, counting online servers with 10 blocks or more.")
	termUptime       = define("uptime", "Uptime", "The share of the observed time in which it worked. Time when the monitor was stopped or could not read the swarm is unknown, and counts neither way.")
	termBackends     = define("backends", "Backends", "Whole-model servers that the monitor polls. Picks go to online ones that have the model loaded, and then to the lowest priority number. One that is far worse than usual gives way to a sound twin. A stalled one passes its health check and makes no tokens. Latency is the round trip of the last poll.")
	termLoad         = define("load", "Load", "What vLLM, SGLang, TGI and llama.cpp publish at /metrics. SGLang needs --enable-metrics for that, and llama.cpp --metrics. Tokens a second are those generated between the last two readings. An idle llama.cpp is read less often, so that it can fall asleep.")
	termTrialRequest = define("trial-request", "First token", "How long the first token of the monitor's own short request took. It sends one only to a backend that has a trial_period, since it can cost money.")
	termEndpoints    = define("endpoints", "Endpoints", "Containers that report to the monitor by themselves, grouped by the URL that they serve. The figures are their own.")
	termRoundTrip    = define("round-trip", "Round trip", "How long the monitor's last call to this peer took.")
)
