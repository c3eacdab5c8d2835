package check

// CNI is whether a pod would get its network.
const CNI Name = "cni"

var cniCheck = Definition{
	Name: CNI, Required: ForHostCNI | ForScheduling, History: HistoryOfChanges, Condition: "NodegateCNIReady",
	explains: func(_, effect Check) bool { return effect.Reason == PodAwaitsNetwork },
}

// The reasons of CNI.
var (
	CNIConfigMissing = CNI.reason("CNIConfigMissing",
		"There is no CNI config.",
		"Install a CNI, or find out why its DaemonSet has not written a config on this node.")
	CNIConfigInvalid = CNI.reason("CNIConfigInvalid",
		"The config that the runtime would pick does not parse.",
		"Correct or remove that file.")
	CNIUnexpectedNetwork = CNI.reason("CNIUnexpectedNetwork",
		"The CNI config's name is not `cni.expect`.",
		"Remove that config if it is a leftover, or correct cni.expect.")
	CNIPluginMissing = CNI.reason("CNIPluginMissing",
		"A binary that the config needs is not there.",
		"Remove that config if it is a leftover, or install the plugin.")
	CNIPluginBroken = CNI.reason("CNIPluginBroken",
		"A plugin does not start, crashes or hangs when asked for its version.",
		"Reinstall that plugin, for this architecture.")
	CNIVersionUnsupported = CNI.reason("CNIVersionUnsupported",
		"A plugin does not support the config's version.",
		"Upgrade the plugin, or lower cniVersion in that config.")
	CNIDaemonNotReady = CNI.reason("CNIDaemonNotReady",
		"The plugin's daemon has not come up, or has not written a file that the plugin needs.",
		"Check the CNI's pod on this node, which has to tolerate the not-ready taint unless cni.latch is false. If it is a service of the host, set cni.source: host. If it is no longer used, remove its config.")
	CNIStatusFailing = CNI.reason("CNIStatusFailing",
		"The plugin's STATUS fails, or hangs and keeps the runtime's own status waiting.",
		"Check the CNI's pod on this node; the message is the plugin's own.")
	CNIHealthFailing = CNI.reason("CNIHealthFailing",
		"`cni.healthURL` does not answer 2xx.",
		"Check the service behind cni.healthURL. Where no cordon is used, its pod has to be on the host's network and tolerate the not-ready taint.")
	CNIRangeMissing = CNI.reason("CNIRangeMissing",
		"The network has no address to give: it has no IPAM, or `host-local` has no valid range.",
		"Check the CNI's pod, which fills in the range, and that the Node has a pod CIDR. If that config is a leftover, remove it.")
	CNILatched = CNI.reason("CNILatched",
		"Every check has passed, and the latch is about to go.",
		"Nothing: the latch is being removed. If this lasts, run `nodegate release`.", pending)
	CNINotLoaded = CNI.reason("CNINotLoaded",
		"The runtime has not loaded the config. containerd misses one that is moved into place.",
		"Restart the runtime (`systemctl restart containerd`, or crio). If it lasts, its log says why it does not load the config.")
	CNINotVisible = CNI.reason("CNINotVisible",
		"The agent may not read or run a part of the CNI, so that part is unchecked.",
		"Nothing, if pods start. To have it checked, let root read and run what the message names.", unseen)
)

// CNILeftovers is the search for signs of an earlier network. Where one is proof, the cni check fails with the same reason.
const CNILeftovers Name = "cni-leftovers"

var cniLeftoversCheck = Definition{Name: CNILeftovers}

// The reasons of CNILeftovers.
var (
	CNIConfigOld = CNILeftovers.reason("CNIConfigOld",
		"The config is older than this join.",
		"Remove it if it is a leftover, or set cni.moveLeftovers.")
	CNISampleNetwork = CNILeftovers.reason("CNISampleNetwork",
		"The config is podman's or nerdctl's, or containerd's or CRI-O's sample with its stock range.",
		"Pods on that network cannot reach other nodes. If it is meant, name it in cni.expect. Otherwise install a CNI whose config sorts first, or remove that file if no container uses it.")
	CNIBridgeStale = CNILeftovers.reason("CNIBridgeStale",
		"The bridge has another address than the config gives it, so every pod would fail.",
		"Delete the bridge (`ip link del NAME`) while no pod uses it. If the host's own network runs over it, correct the config instead.")
)

// Latch is whether the latch backs up a scheduling hold.
const Latch Name = "latch"

var latchCheck = Definition{Name: Latch}

// The reasons of Latch.
var (
	LatchAbsent = Latch.reason("LatchAbsent",
		"The latch is not there, so the condition is the only hold.",
		"Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain.")
	LatchExpired = Latch.reason("LatchExpired",
		"The latch has gone at its time limit, and CNI still does not work.",
		"Fix what the cni check names. Until then, `kubectl cordon NAME` keeps pods off for certain.")
	LatchIgnored = Latch.reason("LatchIgnored",
		"The runtime pays no heed to the latch, so the condition is the only hold.",
		"Nothing, with CRI-O or cri-dockerd. With containerd, look for a config that sorts ahead of the latch, or restart it.")
	LatchNotRemoved = Latch.reason("LatchNotRemoved",
		"The latch should have gone, and cannot be deleted.",
		"Delete the file that the message names; the agent keeps trying.")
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
	RuntimeUnavailable = Runtime.reason("RuntimeUnavailable",
		"The container runtime does not answer over CRI.",
		"Start the container runtime (`systemctl start containerd`, or crio), and check that its CRI plugin is enabled.")
	RuntimeNotVisible = Runtime.reason("RuntimeNotVisible",
		"The agent may not open the runtime's socket, or a script that has yet to start kubelet may choose another socket.",
		"To check the runtime and CNI, name the runtime's socket plainly in kubelet's flags, and let root open it. On Bottlerocket, set superpowered = true on the host container.", unseen)
)
