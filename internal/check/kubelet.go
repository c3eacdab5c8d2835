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
	KubeconfigUnreadable = Kubelet.reason("KubeconfigUnreadable",
		"kubelet's kubeconfig or settings are missing, half written or invalid.",
		"If kubeadm is still writing, wait. On a host that has been a node, correct or replace that file, and restart kubelet. If its first join has failed, run `kubeadm reset` and join again."+ResetWarning)
	KubeletUnitUnsupported = Kubelet.reason("KubeletUnitUnsupported",
		"No ID of the agent's would reach kubelet, or the script that starts kubelet mentions an ID, a Node name, a cloud provider or a proxy. The join goes on.",
		"Nothing, if the Node gets its ID in another way. Otherwise add $NODEGATE_KUBELET_ARGS to kubelet's command, and move what the message names from the script to the unit's environment, such as KUBELET_EXTRA_ARGS.")
	GateNotInstalled = Kubelet.reason("GateNotInstalled",
		"kubelet's unit does not run `nodegate wait`.",
		"Run `systemctl daemon-reload`. If it lasts, look in `systemctl cat kubelet` for a mask of zzzz-nodegate.conf, or a later drop-in that resets ExecStartPre.")
	ReleaseFailed = Kubelet.reason("ReleaseFailed",
		"The checks passed, but kubelet could not be started. As a warning in the history, it means that kubelet got its ID for one start only.",
		"Fix what the message names; the agent keeps trying.")
	SettingsUnavailable = Kubelet.reason("SettingsUnavailable",
		"Bottlerocket's settings API does not answer, or has been locked down.",
		"Check that /run/api.sock is mounted and that Bottlerocket's apiserver runs.")
	NotStandalone = Kubelet.reason("NotStandalone",
		"kubelet on Bottlerocket was free to register from the start.",
		"Set settings.kubernetes.standalone-mode = true in the user data of new machines, or use the bootstrap container.")
	StandaloneAfterJoin = Kubelet.reason("StandaloneAfterJoin",
		"A Bottlerocket host that has joined is standalone again. nodegate leaves it so.",
		"Unless that is meant, run `apiclient set kubernetes.standalone-mode=false`.")
	StandaloneOwnedElsewhere = Kubelet.reason("StandaloneOwnedElsewhere",
		"EKS Anywhere's `kubeadm-bootstrap` container is enabled, or has left kubelet standalone.",
		"Nothing. To hold registration on EKS Anywhere, use the image from `make eksa-image`.")
	HostNameChanged = Kubelet.reason("HostNameChanged",
		"The host's name is no longer the one that it joined with.",
		"Restore the old name (`hostnamectl set-hostname NAME`) and restart kubelet. To keep the new one, drain the node, run `kubeadm reset` and join again."+ResetWarning)
	KubeletCertificateExpired = Kubelet.reason("KubeletCertificateExpired",
		"A joined kubelet's client certificate has expired. The message names the file and the time.",
		"If the clock is right, make a new certificate on a control plane with `kubeadm kubeconfig user`, put it in that file, and restart kubelet.")
	KubeletCertificatePending = Kubelet.reason("KubeletCertificatePending",
		"A joining kubelet's request for its certificate is refused, or is not approved or not signed.",
		"Check that kube-controller-manager runs and has the CA's key, and that the token's group may request certificates.", onlyDoctor)
	KubeletExiting = Kubelet.reason("KubeletExiting",
		"kubelet exits, or its start fails. It is a warning for a while after kubelet has recovered, and it holds nothing.",
		"Fix what kubelet's error names, and run `systemctl restart kubelet`. `nodegate doctor` quotes that error.")
	KubeletNotRunning = Kubelet.reason("KubeletNotRunning",
		"kubelet is stopped, masked or not installed, or, as only `doctor` sees, its start hangs.",
		"Run `systemctl enable --now kubelet`.")
	KubeletNotReporting = Kubelet.reason("KubeletNotReporting",
		"kubelet runs, and its lease or its Node's status fails, though the agent reaches the apiserver. If admission denies those writes, the message says so.",
		"Fix what kubelet's error names. The agent does reach the apiserver, so look for what differs in kubelet's unit, or restart kubelet if its settings have changed.", onlyDoctor)
	KubeletStandalone = Kubelet.reason("KubeletStandalone",
		"The host has joined, and its kubelet runs without a kubeconfig.",
		"Restore kubeadm's drop-in 10-kubeadm.conf, as by installing its package again, and run `systemctl daemon-reload && systemctl restart kubelet`.", onlyDoctor)
	KubeletStarting = Kubelet.reason("KubeletStarting",
		"kubelet has only just been started.",
		"Nothing, unless it lasts: then kubelet's log says what it waits for.", pending, onlyDoctor)
	KubeletUnresponsive = Kubelet.reason("KubeletUnresponsive",
		"kubelet runs, but does not answer or no longer reports.",
		"Run `systemctl kill -s KILL kubelet && systemctl restart kubelet`, which leaves pods running.", onlyDoctor)
	RegistrationRefused = Kubelet.reason("RegistrationRefused",
		"The apiserver refuses to create the Node.",
		"Correct what the apiserver names: the Node's name, labels or taints, or an admission rule. kubelet keeps trying.", onlyDoctor)
)

// Join is whether kubeadm gets as far as starting kubelet.
const Join Name = "kubeadm"

var joinCheck = Definition{Name: Join}

// The reasons of Join.
var (
	JoinTokenUnknown = Join.reason("JoinTokenUnknown",
		"A running kubeadm waits for a token that the cluster does not have.",
		"On a control plane, run `kubeadm token create --print-join-command`, and join with the command that it prints. If the token is new, check that kube-controller-manager runs.", onlyDoctor)
	KubeadmRunning = Join.reason("KubeadmRunning",
		"kubeadm has not started kubelet yet.",
		"Nothing, unless it lasts: then kubeadm's own output says what it waits for.", pending, onlyDoctor)
	KubeadmFailed = Join.reason("KubeadmFailed",
		"The latest kubeadm has failed, within the last hour. It is a warning on a BYOH host that is back in the pool.",
		"Fix what kubeadm names, and join again.", onlyDoctor)
)

// Pods is whether pods start on this host, and whether those that make it a node keep running.
const Pods Name = "pods"

var podsCheck = Definition{Name: Pods, History: HistoryOfChanges}

// The reasons of Pods.
var (
	CgroupDriverMismatch = Pods.reason("CgroupDriverMismatch",
		"kubelet and the runtime use different cgroup drivers. With kubelet's `systemd` on cgroup v1, this is a warning.",
		"Give the runtime the same cgroup driver as kubelet, and restart it.", onlyDoctor)
	SandboxFailing = Pods.reason("SandboxFailing",
		"The runtime cannot create a pod's sandbox. The daemon reports it after a pod's third failure. For a fault of the pod's own, only `doctor` warns.",
		"Fix what the runtime's error names; kubelet keeps trying.")
	DiskUnwritable = Pods.reason("DiskUnwritable",
		"A directory that kubelet or the runtime writes to is full or read-only.",
		"Free some space on that file system, or repair it and mount it read-write.", onlyDoctor)
	PodAwaitsNetwork = Pods.reason("PodAwaitsNetwork",
		"A pod cannot start or stop, because CNI does not work.",
		"Nothing, unless it lasts: then fix what the cni check names.", pending, onlyDoctor)
	PodFailing = Pods.reason("PodFailing",
		"A pod does not load, does not start, keeps exiting or cannot be stopped. It is a warning if the fault is the pod's own.",
		"Fix what the message names; kubelet keeps trying.", onlyDoctor)
)
