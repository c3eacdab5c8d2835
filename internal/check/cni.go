package check

// CNI is whether a pod would get its network.
const CNI Name = "cni"

// The reasons of the cni check.
const (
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
