package check

// Agent is whether the agent itself can do its work.
const Agent Name = "agent"

var agentCheck = Definition{Name: Agent}

// The reasons of Agent.
var (
	AgentDown          = Agent.reason("AgentDown", "Run `systemctl start nodegate`; `journalctl -u nodegate` says why it stopped.")
	StateUnavailable   = Agent.reason("StateUnavailable", "Free some space in the agent's state directory, or make it writable.")
	MetricsUnavailable = Agent.reason("MetricsUnavailable", "Free the port, or correct metrics.address or metrics.webConfigFile; the agent keeps trying.")
	StateFormatNewer   = Agent.reason("StateFormatNewer", "Install the later nodegate again. To stay on this version, delete the file that the message names.", minor)
	EventRefused       = Agent.reason("EventRefused", "Let kubelet's credential create Events in the default namespace. `nodegate status` shows the same history.", minor)
	StandbyDown        = Agent.reason("StandbyDown", "Run `systemctl unmask nodegate-guard; systemctl daemon-reload`.")
	HoldNotLifted      = Agent.reason("HoldNotLifted", "Run the message's kubectl command from a machine that can reach the cluster; the agent keeps trying too.")
)
