package check

// Kubelet is whether kubelet's settings can be read, whether its start can be held, and whether it then runs and registers.
const Kubelet Name = "kubelet"

var kubeletCheck = Definition{
	Name: Kubelet, Required: ForEveryJoin, History: HistoryOfChanges,
	explains: func(cause, effect Check) bool {
		switch cause.Reason {
		case SettingsUnavailable:
			return effect.Reason == NotChecked || effect.Name == ProviderID
		case KubeletCertificateExpired:
			return effect.Reason == NotChecked || effect.Reason == Unauthorized || effect.Name == Node
		}
		return effect.Reason == NotChecked || effect.Reason == NodeMissing
	},
}

// The reasons of Kubelet.
var (
	KubeconfigUnreadable      = Kubelet.reason("KubeconfigUnreadable", "If kubeadm is still writing, wait. On a host that has been a node, correct or replace that file, and restart kubelet. If its first join has failed, run `kubeadm reset` and join again."+ResetWarning)
	KubeletUnitUnsupported    = Kubelet.reason("KubeletUnitUnsupported", "Nothing, if the Node gets its ID in another way. Otherwise add $NODEGATE_KUBELET_ARGS to kubelet's command, and move what the message names from the script to the unit's environment, such as KUBELET_EXTRA_ARGS.")
	GateNotInstalled          = Kubelet.reason("GateNotInstalled", "Run `systemctl daemon-reload`. If it lasts, look in `systemctl cat kubelet` for a mask of zzzz-nodegate.conf, or a later drop-in that resets ExecStartPre.")
	ReleaseFailed             = Kubelet.reason("ReleaseFailed", "Fix what the message names; the agent keeps trying.")
	SettingsUnavailable       = Kubelet.reason("SettingsUnavailable", "Check that /run/api.sock is mounted and that Bottlerocket's apiserver runs.")
	NotStandalone             = Kubelet.reason("NotStandalone", "Set settings.kubernetes.standalone-mode = true in the user data of new machines, or use the bootstrap container.")
	StandaloneAfterJoin       = Kubelet.reason("StandaloneAfterJoin", "Unless that is meant, run `apiclient set kubernetes.standalone-mode=false`.")
	StandaloneOwnedElsewhere  = Kubelet.reason("StandaloneOwnedElsewhere", "Nothing. To hold registration on EKS Anywhere, use the image from `make eksa-image`.")
	HostNameChanged           = Kubelet.reason("HostNameChanged", "Restore the old name (`hostnamectl set-hostname NAME`) and restart kubelet. To keep the new one, drain the node, run `kubeadm reset` and join again."+ResetWarning)
	KubeletCertificateExpired = Kubelet.reason("KubeletCertificateExpired", "If the clock is right, make a new certificate on a control plane with `kubeadm kubeconfig user`, put it in that file, and restart kubelet.")
	KubeletCertificatePending = Kubelet.reason("KubeletCertificatePending", "Check that kube-controller-manager runs and has the CA's key, and that the token's group may request certificates.", onlyDoctor)
	KubeletExiting            = Kubelet.reason("KubeletExiting", "Fix what kubelet's error names, and run `systemctl restart kubelet`. `nodegate doctor` quotes that error.")
	KubeletNotRunning         = Kubelet.reason("KubeletNotRunning", "Run `systemctl enable --now kubelet`.")
	KubeletNotReporting       = Kubelet.reason("KubeletNotReporting", "Fix what kubelet's error names. The agent does reach the apiserver, so look for what differs in kubelet's unit, or restart kubelet if its settings have changed.", onlyDoctor)
	KubeletStandalone         = Kubelet.reason("KubeletStandalone", "Restore kubeadm's drop-in 10-kubeadm.conf, as by installing its package again, and run `systemctl daemon-reload && systemctl restart kubelet`.", onlyDoctor)
	KubeletStarting           = Kubelet.reason("KubeletStarting", "Nothing, unless it lasts: then kubelet's log says what it waits for.", pending, onlyDoctor)
	KubeletUnresponsive       = Kubelet.reason("KubeletUnresponsive", "Run `systemctl kill -s KILL kubelet && systemctl restart kubelet`, which leaves pods running.", onlyDoctor)
	RegistrationRefused       = Kubelet.reason("RegistrationRefused", "Correct what the apiserver names: the Node's name, labels or taints, or an admission rule. kubelet keeps trying.", onlyDoctor)
)

// Join is whether kubeadm gets as far as starting kubelet.
const Join Name = "kubeadm"

var joinCheck = Definition{Name: Join}

// The reasons of Join.
var (
	JoinTokenUnknown = Join.reason("JoinTokenUnknown", "On a control plane, run `kubeadm token create --print-join-command`, and join with the command that it prints. If the token is new, check that kube-controller-manager runs.", onlyDoctor)
	KubeadmRunning   = Join.reason("KubeadmRunning", "Nothing, unless it lasts: then kubeadm's own output says what it waits for.", pending, onlyDoctor)
	KubeadmFailed    = Join.reason("KubeadmFailed", "Fix what kubeadm names, and join again.", onlyDoctor)
)

// Pods is whether pods start on this host, and whether those that make it a node keep running.
const Pods Name = "pods"

var podsCheck = Definition{Name: Pods, History: HistoryOfChanges}

// The reasons of Pods.
var (
	CgroupDriverMismatch = Pods.reason("CgroupDriverMismatch", "Give the runtime the same cgroup driver as kubelet, and restart it.", onlyDoctor)
	SandboxFailing       = Pods.reason("SandboxFailing", "Fix what the runtime's error names; kubelet keeps trying.")
	DiskUnwritable       = Pods.reason("DiskUnwritable", "Free some space on that file system, or repair it and mount it read-write.", onlyDoctor)
	PodAwaitsNetwork     = Pods.reason("PodAwaitsNetwork", "Nothing, unless it lasts: then fix what the cni check names.", pending, onlyDoctor)
	PodFailing           = Pods.reason("PodFailing", "Fix what the message names; kubelet keeps trying.", onlyDoctor)
)
