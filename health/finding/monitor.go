package finding

// Faults of the monitor's own machine and services.
const (
	MonitorClockSkew Code = "monitor_clock_skew"
	MonitorLinkSlow  Code = "monitor_link_slow"
	HistoryFailing   Code = "history_failing"
	HistoryLost      Code = "history_lost"
	AlertsFailing    Code = "alerts_failing"
	StoreFailing     Code = "store_failing"
	SnapshotInvalid  Code = "snapshot_invalid"
	LeaseFailing     Code = "lease_failing"
	ConfigInvalid    Code = "config_invalid"
	RestartNeeded    Code = "restart_needed"
)

// Their cases.
const (
	MonitorOnlySlower     Case = "monitor_link_slow/only_slower"
	MonitorStalled        Case = "monitor_link_slow/machine"
	MonitorUnplugged      Case = "monitor_link_slow/network"
	TrialsSpoiled         Case = "monitor_link_slow/spoiled"
	ReceivedAtRate        Case = "monitor_link_slow/rate"
	ServersUnchecked      Case = "monitor_link_slow/unchecked"
	HistoryUnavailable    Case = "history_failing/unavailable"
	HistoryFileDamaged    Case = "history_failing/file_damaged"
	HistoryServerDamaged  Case = "history_failing/server_damaged"
	HistoryNewer          Case = "history_failing/newer"
	HistoryFenced         Case = "history_failing/fenced"
	AlertsFailingWithheld Case = "alerts_failing/withheld"
	AlertsDropped         Case = "alerts_failing/dropped"
	AlertRefused          Case = "alerts_failing/refused"
	HeartbeatFailing      Case = "alerts_failing/heartbeat"
	AlertRuleUnlisted     Case = "alerts_failing/unlisted"
	AlertStateFailing     Case = "alerts_failing/state"
	StoreUnreadable       Case = "store_failing/unreadable"
	NobodyPublishes       Case = "store_failing/no_publisher"
	Isolated              Case = "store_failing/isolated"
	ConfigLineInvalid     Case = "config_invalid/line"
)

var monitorEntries = entries{
	Case(MonitorClockSkew): {
		severity: Warning,
		means:    "The monitor's own clock is the odd one.",
		summary:  "The checking machine's clock is $skew the swarm's.",
		advice: "Synchronise this machine's clock with NTP. If it is right already, the swarm's clocks are wrong. The monitor judges expiry by " +
			"the swarm's clock meanwhile.",
	},
	Case(MonitorLinkSlow): {
		severity: Warning,
		means:    "The monitor's own link is full, its machine stalls, or it has lost its network.",
		summary:  "Every peer answers late or not at all, so the monitor's own link is probably full or down. $causes",
		advice: "Do not restart any server for this. Check the monitor's link, or have it read less with --model and " +
			"--only-configured-models. If the link is sound, look for a machine or a network that all peers share.",
	},
	MonitorStalled: {
		summary: "The monitor's own machine was stalled or short of CPU time. $causes",
		advice:  "Do not restart any server for this. Give the monitor more CPU time, and check its container's limits and the machine's swap.",
	},
	MonitorUnplugged: {
		summary: "The monitor's own machine has lost its network. $causes",
		advice:  "Do not restart any server for this. Check the interfaces, routes and VPN of the monitor's machine.",
	},
	TrialsSpoiled: {
		summary: "Some trials or measurements were set aside.",
	},
	MonitorOnlySlower: {
		severity: Info,
		summary:  "The monitor's own link or machine held the crawl back, which only took longer. $causes",
	},
	ReceivedAtRate: {
		summary: "The crawl received $count kbit/s for $duration.",
	},
	ServersUnchecked: {
		summary: "Servers that could not be checked: $count.",
	},
	Case(HistoryFailing): {
		severity: Warning,
		summary:  "The history database does not take writes, so the newest events and uptime are missing.",
		advice:   "Check the database and its disk. Recording resumes by itself.",
	},
	HistoryUnavailable: {
		summary: "The history database is not available, so events and uptime can be neither recorded nor shown.",
	},
	HistoryFileDamaged: {
		summary: "The history database is damaged, so some events or uptime can be neither shown nor recorded.",
		advice:  "Stop the monitor and run swarmvitals history salvage, which keeps all that can still be read.",
	},
	HistoryServerDamaged: {
		summary: "The history database is damaged, so some events or uptime can be neither shown nor recorded.",
		advice:  "Check PostgreSQL's log and disk, restore the database from a backup, and restart the monitor.",
	},
	HistoryNewer: {
		summary: "The history database is from a newer release, so this one does not write to it.",
		advice:  "Run the same release on every instance.",
	},
	HistoryFenced: {
		summary: "Another instance has taken the lead, so this one does not record.",
		advice:  "Nothing, unless it lasts. Then restart this instance.",
	},
	Case(HistoryLost): {
		severity: Warning,
		summary:  "The history file was empty at the start, although the monitor has run here before.",
		advice:   "To get the earlier history back, stop the monitor and restore history.db from a backup. Check the disk.",
	},
	Case(AlertsFailing): {
		severity: Warning,
		means:    "A receiver or the heartbeat fails, the alerts cannot be saved, or a rule names nothing.",
		summary:  "Alerts cannot be delivered to $name.",
		advice:   "Check the receiver with swarmvitals alerts test. The monitor keeps trying.",
	},
	AlertsFailingWithheld: {
		summary: "Alerts may not arrive. Signing in shows why.",
	},
	AlertRuleUnlisted: {
		summary: "A rule for $name cannot fire: $text.",
		advice:  "Correct the name in the config file, or take it out of the rule.",
	},
	AlertsDropped: {
		summary: "Alerts cannot be delivered to $name. Only the newest $count are kept.",
	},
	AlertRefused: {
		summary: "The receiver $name refused a message, which was set aside: $text.",
		advice:  "The alerts page lists the message, and the monitor's log has the reply. Check the receiver with swarmvitals alerts test.",
	},
	HeartbeatFailing: {
		summary: "The heartbeat URL cannot be called, so its service may report this monitor as down.",
		advice:  "Look in the monitor's log for the cause, and check alerts.heartbeat. The monitor calls it again after each good crawl.",
	},
	AlertStateFailing: {
		summary: "The alert state cannot be read or saved. Alerts are sent, but a restart can repeat or lose some.",
		advice:  "Look in the monitor's log for the cause, and check the database or the data folder. The monitor keeps trying.",
	},
	Case(StoreFailing): {
		severity: Warning,
		means:    "The store of snapshots cannot be used.",
		summary:  "The monitor cannot save snapshots to its store. $causes",
		advice:   "Check the server or folder named by --store. The monitor keeps trying.",
	},
	StoreUnreadable: {
		summary: "The monitor cannot read its store. $causes",
	},
	NobodyPublishes: {
		summary: "No instance is publishing snapshots of this swarm. $causes",
		advice:  "Check that the instance that crawls is running, can write to the store, and has the same --store and --swarm.",
	},
	Isolated: {
		summary: "This instance crawls for itself, and neither records nor alerts.",
	},
	Case(SnapshotInvalid): {
		severity: Warning,
		means:    "The stored snapshot is damaged, too large or from a newer release.",
		summary:  "The snapshot in the store cannot be used, and is ignored. $causes",
		advice:   "Run the same release on every instance. The next published snapshot replaces this one.",
	},
	Case(LeaseFailing): {
		severity: Warning,
		means:    "The election's database cannot be reached.",
		summary:  "The monitor cannot reach the lease that chooses a leader. $causes",
		advice:   "Check the PostgreSQL server named by --history. The election resumes by itself.",
	},
	Case(ConfigInvalid): {
		severity: Warning,
		summary:  "The changed config file was refused. The settings from before stay in use.",
		advice: "The monitor's log has the cause, and swarmvitals config check FILE finds a mistake in the file. Mend it and reload, since a " +
			"restart would fail too.",
	},
	ConfigLineInvalid: {
		summary: "The changed config file was refused at line $count. The settings from before stay in use.",
	},
	Case(RestartNeeded): {
		severity: Warning,
		means:    "The config file has changes that only a restart applies.",
		summary:  "The config file has changes that take effect only at a restart: $text.",
		advice:   "Restart the monitor, or undo those changes and reload.",
	},
}
