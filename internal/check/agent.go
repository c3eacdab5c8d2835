package check

// Agent is whether the agent itself can do its work.
const Agent Name = "agent"

var agentCheck = Definition{Name: Agent}

// The reasons of Agent.
var (
	AgentDown = Agent.reason("AgentDown",
		"The daemon is not running.",
		"Run `systemctl enable --now nodegate`; `journalctl -u nodegate` says why it stopped.")
	StateUnavailable = Agent.reason("StateUnavailable",
		"The state or the history cannot be written.",
		"Free some space in the agent's state directory, or make it writable.")
	MetricsUnavailable = Agent.reason("MetricsUnavailable",
		"The metrics port is not open, or it stopped serving and was opened again.",
		"Free the port, or correct metrics.address or metrics.webConfigFile; the agent keeps trying.")
	StateFormatNewer = Agent.reason("StateFormatNewer",
		"The state or the history was written by a later nodegate. The file is kept, and nodegate works with a copy that a reboot loses.",
		"Install the later nodegate again. To stay on this version, delete the file that the message names.", minor)
	EventRefused = Agent.reason("EventRefused",
		"The apiserver refuses an Event. It is tried four times over about 20 minutes, and delays no other.",
		"Let kubelet's credential create Events in the default namespace. `nodegate status` shows the same history.", minor)
	StandbyDown = Agent.reason("StandbyDown",
		"The guard, which ends a scheduling hold in the daemon's absence, does not start.",
		"Run `systemctl unmask nodegate-guard; systemctl daemon-reload`.")
	HoldNotLifted = Agent.reason("HoldNotLifted",
		"The scheduling hold is over, but the Node cannot be written, so it may still be NetworkUnavailable.",
		"Run the message's kubectl command from a machine that can reach the cluster; the agent keeps trying too.")
)
