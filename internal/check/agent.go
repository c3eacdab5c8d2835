package check

// Agent is whether the agent itself can do its work.
const (
	Agent Name = "agent"

	AgentDown          Reason = "AgentDown"
	StateUnavailable   Reason = "StateUnavailable"
	MetricsUnavailable Reason = "MetricsUnavailable"
	StateFormatNewer   Reason = "StateFormatNewer"
	EventRefused       Reason = "EventRefused"
	StandbyDown        Reason = "StandbyDown"
	HoldNotLifted      Reason = "HoldNotLifted"
)

var agentCheck = Definition{
	Name: Agent,
	reasons: map[Reason]reasonDefinition{
		AgentDown:          {remedy: "Run `systemctl start nodegate`; `journalctl -u nodegate` says why it stopped."},
		StateUnavailable:   {remedy: "Free some space in the agent's state directory, or make it writable."},
		MetricsUnavailable: {remedy: "Free the port, or correct metrics.address or metrics.webConfigFile; the agent keeps trying."},
		StateFormatNewer:   {remedy: "Install the later nodegate again. To stay on this version, delete the file that the message names.", kind: minor},
		EventRefused:       {remedy: "Let kubelet's credential create Events in the default namespace. `nodegate status` shows the same history.", kind: minor},
		StandbyDown:        {remedy: "Run `systemctl unmask nodegate-guard; systemctl daemon-reload`."},
		HoldNotLifted:      {remedy: "Run the message's kubectl command from a machine that can reach the cluster; the agent keeps trying too."},
	},
}
