package check

// Runtime is whether the container runtime answers.
const Runtime Name = "runtime"

// The reasons of the runtime check.
const (
	RuntimeUnavailable Reason = "RuntimeUnavailable"
	RuntimeNotVisible  Reason = "RuntimeNotVisible"
)

var runtimeCheck = Definition{
	Name: Runtime, Required: ForClusterJoin | ForScheduling, History: HistoryOfChanges,
	explains: func(_, effect Check) bool {
		return (effect.Name == CNI && effect.Reason == NotChecked) || effect.Reason == KubeletExiting
	},
	reasons: map[Reason]reasonDefinition{
		RuntimeUnavailable: {remedy: "Start the container runtime (`systemctl start containerd`), and check that its CRI plugin is enabled."},
		RuntimeNotVisible:  {remedy: "To check the runtime and CNI, name the runtime's socket plainly in kubelet's flags, and let root open it. On Bottlerocket, set superpowered = true on the host container.", kind: unseen},
	},
}
