package check

// CNI is whether a pod would get its network.
const CNI Name = "cni"

var cniCheck = Definition{
	Name: CNI, Required: ForHostCNI | ForScheduling, History: HistoryOfChanges, Condition: "NodegateCNIReady",
	explains: func(_, effect Check) bool { return effect.Reason == PodAwaitsNetwork },
}

// The reasons of CNI.
var (
	CNIConfigMissing      = CNI.reason("CNIConfigMissing", "Install a CNI, or find out why its DaemonSet has not written a config on this node.")
	CNIConfigInvalid      = CNI.reason("CNIConfigInvalid", "Correct or remove that file.")
	CNIUnexpectedNetwork  = CNI.reason("CNIUnexpectedNetwork", "Remove that config if it is a leftover, or correct cni.expect.")
	CNIPluginMissing      = CNI.reason("CNIPluginMissing", "Remove that config if it is a leftover, or install the plugin.")
	CNIPluginBroken       = CNI.reason("CNIPluginBroken", "Reinstall that plugin, for this architecture.")
	CNIVersionUnsupported = CNI.reason("CNIVersionUnsupported", "Upgrade the plugin, or lower cniVersion in that config.")
	CNIDaemonNotReady     = CNI.reason("CNIDaemonNotReady", "Check the CNI's pod on this node, which has to tolerate the not-ready taint unless cni.latch is false. If it is a service of the host, set cni.source: host. If it is no longer used, remove its config.")
	CNIStatusFailing      = CNI.reason("CNIStatusFailing", "Check the CNI's pod on this node; the message is the plugin's own.")
	CNIHealthFailing      = CNI.reason("CNIHealthFailing", "Check the service behind cni.healthURL. Where no cordon is used, its pod has to be on the host's network and tolerate the not-ready taint.")
	CNIRangeMissing       = CNI.reason("CNIRangeMissing", "Check the CNI's pod, which fills in the range, and that the Node has a pod CIDR. If that config is a leftover, remove it.")
	CNILatched            = CNI.reason("CNILatched", "Nothing: the latch is being removed. If this lasts, run `nodegate release`.", pending)
	CNINotLoaded          = CNI.reason("CNINotLoaded", "Restart the runtime (`systemctl restart containerd`, or crio). If it lasts, its log says why it does not load the config.")
	CNINotVisible         = CNI.reason("CNINotVisible", "Nothing, if pods start. To have it checked, let root read and run what the message names.", unseen)
)

// CNILeftovers is the search for signs of an earlier network. Where one is proof, the cni check fails with the same reason.
const CNILeftovers Name = "cni-leftovers"

var cniLeftoversCheck = Definition{Name: CNILeftovers}

// The reasons of CNILeftovers.
var (
	CNIConfigOld     = CNILeftovers.reason("CNIConfigOld", "Remove it if it is a leftover, or set cni.moveLeftovers.")
	CNISampleNetwork = CNILeftovers.reason("CNISampleNetwork", "Pods on that network cannot reach other nodes. If it is meant, name it in cni.expect. Otherwise install a CNI whose config sorts first, or remove that file if no container uses it.")
	CNIBridgeStale   = CNILeftovers.reason("CNIBridgeStale", "Delete the bridge (`ip link del NAME`) while no pod uses it. If the host's own network runs over it, correct the config instead.")
)

// Latch is whether the latch backs up a scheduling hold.
const Latch Name = "latch"

var latchCheck = Definition{Name: Latch}

// The reasons of Latch.
var (
	LatchAbsent     = Latch.reason("LatchAbsent", "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain.")
	LatchExpired    = Latch.reason("LatchExpired", "Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain.")
	LatchIgnored    = Latch.reason("LatchIgnored", "Nothing, with CRI-O or cri-dockerd. With containerd, look for a config that sorts ahead of the latch, or restart it.")
	LatchNotRemoved = Latch.reason("LatchNotRemoved", "Delete the file that the message names; the agent keeps trying.")
)

// Runtime is whether the container runtime answers.
const Runtime Name = "runtime"

var runtimeCheck = Definition{
	Name: Runtime, Required: ForClusterJoin | ForScheduling, History: HistoryOfChanges,
	explains: func(_, effect Check) bool {
		return (effect.Name == CNI && effect.Reason == NotChecked) || effect.Reason == KubeletExiting
	},
}

// The reasons of Runtime.
var (
	RuntimeUnavailable = Runtime.reason("RuntimeUnavailable", "Start the container runtime (`systemctl start containerd`, or crio), and check that its CRI plugin is enabled.")
	RuntimeNotVisible  = Runtime.reason("RuntimeNotVisible", "To check the runtime and CNI, name the runtime's socket plainly in kubelet's flags, and let root open it. On Bottlerocket, set superpowered = true on the host container.", unseen)
)
