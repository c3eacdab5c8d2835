package check

// Kubelet is whether kubelet's settings can be read, and whether its start can be held.
const Kubelet Name = "kubelet"

// The reasons of the kubelet check.
const (
	KubeconfigUnreadable     Reason = "KubeconfigUnreadable"
	KubeletUnitUnsupported   Reason = "KubeletUnitUnsupported"
	GateNotInstalled         Reason = "GateNotInstalled"
	ReleaseFailed            Reason = "ReleaseFailed"
	SettingsUnavailable      Reason = "SettingsUnavailable"
	NotStandalone            Reason = "NotStandalone"
	StandaloneAfterJoin      Reason = "StandaloneAfterJoin"
	StandaloneOwnedElsewhere Reason = "StandaloneOwnedElsewhere"
	HostNameChanged          Reason = "HostNameChanged"
)

var kubeletCheck = Definition{
	Name: Kubelet, Required: ForEveryJoin, History: HistoryOfChanges,
	explains: func(cause, effect Check) bool {
		return effect.Reason == NotChecked || (cause.Reason == SettingsUnavailable && effect.Name == ProviderID)
	},
	reasons: map[Reason]reasonDefinition{
		KubeconfigUnreadable:     {remedy: "Wait for kubeadm to finish writing. If it lasts, run `kubeadm reset` and join again."},
		KubeletUnitUnsupported:   {remedy: "Nothing, if the Node gets its ID in another way. Otherwise add $NODEGATE_KUBELET_ARGS to kubelet's ExecStart, and give it a fixed name and no ID."},
		GateNotInstalled:         {remedy: "Run `systemctl daemon-reload`. If it lasts, look in `systemctl cat kubelet` for a drop-in that resets ExecStartPre."},
		ReleaseFailed:            {remedy: "Fix what the message names; the agent keeps trying."},
		SettingsUnavailable:      {remedy: "Check that /run/api.sock is mounted and that Bottlerocket's apiserver runs."},
		NotStandalone:            {remedy: "Set settings.kubernetes.standalone-mode = true in the user data of new machines, or use the bootstrap container."},
		StandaloneAfterJoin:      {remedy: "Unless that is meant, run `apiclient set kubernetes.standalone-mode=false`."},
		StandaloneOwnedElsewhere: {remedy: "Use the bootstrap container on EKS Anywhere."},
		HostNameChanged:          {remedy: "Restore the old name (`hostnamectl set-hostname NAME`) and restart kubelet. To keep the new one, run `kubeadm reset` and join again."},
	},
}
