package check

// CNI is whether a pod would get its network.
const (
	CNI Name = "cni"

	CNIConfigMissing      Reason = "CNIConfigMissing"
	CNIConfigInvalid      Reason = "CNIConfigInvalid"
	CNIUnexpectedNetwork  Reason = "CNIUnexpectedNetwork"
	CNIPluginMissing      Reason = "CNIPluginMissing"
	CNIPluginBroken       Reason = "CNIPluginBroken"
	CNIVersionUnsupported Reason = "CNIVersionUnsupported"
	CNIDaemonNotReady     Reason = "CNIDaemonNotReady"
	CNIStatusFailing      Reason = "CNIStatusFailing"
	CNIHealthFailing      Reason = "CNIHealthFailing"
	CNIRangeMissing       Reason = "CNIRangeMissing"
	CNILatched            Reason = "CNILatched"
	CNINotLoaded          Reason = "CNINotLoaded"
	CNINotVisible         Reason = "CNINotVisible"
)

var cniCheck = Definition{
	Name: CNI, Required: ForHostCNI | ForScheduling, History: HistoryOfChanges, Condition: "NodegateCNIReady",
	reasons: map[Reason]reasonDefinition{
		CNIConfigMissing:      {remedy: "Install a CNI, or find out why its DaemonSet has not written a config on this node."},
		CNIConfigInvalid:      {remedy: "Correct or remove that file."},
		CNIUnexpectedNetwork:  {remedy: "Remove that config if it is a leftover, or correct cni.expect."},
		CNIPluginMissing:      {remedy: "Remove that config if it is a leftover, or install the plugin."},
		CNIPluginBroken:       {remedy: "Reinstall that plugin, for this architecture."},
		CNIVersionUnsupported: {remedy: "Upgrade the plugin, or lower cniVersion in that config."},
		CNIDaemonNotReady:     {remedy: "Check the CNI's pod on this node, which has to tolerate the not-ready taint unless cni.latch is false. If it is a service of the host, set cni.source: host. If it is no longer used, remove its config."},
		CNIStatusFailing:      {remedy: "Check the CNI's pod on this node; the message is the plugin's own."},
		CNIHealthFailing:      {remedy: "Check the service behind cni.healthURL. Its pod has to tolerate the not-ready taint, unless cni.latch is false."},
		CNIRangeMissing:       {remedy: "Check the CNI's pod, which fills in the range, and that the Node has a pod CIDR. If that config is a leftover, remove it."},
		CNILatched:            {remedy: "Nothing: the latch is being removed. If this lasts, run `nodegate release`.", kind: pending},
		CNINotLoaded:          {remedy: "Restart the runtime (`systemctl restart containerd`). If it lasts, its log says why it does not load the config."},
		CNINotVisible:         {remedy: "Nothing, if pods start. To have it checked, let root read and run what the message names.", kind: unseen},
	},
}

// CNILeftovers is the search for signs of an earlier network. Where one is proof, the cni check fails with the same reason.
const (
	CNILeftovers Name = "cni-leftovers"

	CNIConfigOld     Reason = "CNIConfigOld"
	CNISampleNetwork Reason = "CNISampleNetwork"
	CNIBridgeStale   Reason = "CNIBridgeStale"
)

var cniLeftoversCheck = Definition{
	Name: CNILeftovers,
	reasons: map[Reason]reasonDefinition{
		CNIConfigOld:     {remedy: "Remove it if it is a leftover, or set cni.moveLeftovers."},
		CNISampleNetwork: {remedy: "Remove that file: pods on it cannot reach other nodes. If it is meant, name its network in cni.expect."},
		CNIBridgeStale:   {remedy: "Delete the bridge (`ip link del NAME`) while no pod uses it. If the host's own network runs over it, correct the config instead."},
	},
}

// Latch is whether the latch backs up a scheduling hold.
const (
	Latch Name = "latch"

	LatchAbsent     Reason = "LatchAbsent"
	LatchExpired    Reason = "LatchExpired"
	LatchIgnored    Reason = "LatchIgnored"
	LatchNotRemoved Reason = "LatchNotRemoved"
)

var latchCheck = Definition{
	Name: Latch,
	reasons: map[Reason]reasonDefinition{
		LatchAbsent:     {remedy: "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain."},
		LatchExpired:    {remedy: "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain."},
		LatchIgnored:    {remedy: "Nothing, with CRI-O or cri-dockerd. With containerd, look for a config that sorts ahead of the latch, or restart it."},
		LatchNotRemoved: {remedy: "Delete the file that the message names; the agent keeps trying."},
	},
}

// Runtime is whether the container runtime answers.
const (
	Runtime Name = "runtime"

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
