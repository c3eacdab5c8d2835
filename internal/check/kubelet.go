package check

// Kubelet is whether kubelet's settings can be read, whether its start can be held, and whether it then runs and registers.
const (
	Kubelet Name = "kubelet"

	KubeconfigUnreadable      Reason = "KubeconfigUnreadable"
	KubeletUnitUnsupported    Reason = "KubeletUnitUnsupported"
	GateNotInstalled          Reason = "GateNotInstalled"
	ReleaseFailed             Reason = "ReleaseFailed"
	SettingsUnavailable       Reason = "SettingsUnavailable"
	NotStandalone             Reason = "NotStandalone"
	StandaloneAfterJoin       Reason = "StandaloneAfterJoin"
	StandaloneOwnedElsewhere  Reason = "StandaloneOwnedElsewhere"
	HostNameChanged           Reason = "HostNameChanged"
	KubeletCertificateExpired Reason = "KubeletCertificateExpired"
	KubeletCertificatePending Reason = "KubeletCertificatePending"
	KubeletExiting            Reason = "KubeletExiting"
	KubeletNotRunning         Reason = "KubeletNotRunning"
	KubeletStandalone         Reason = "KubeletStandalone"
	KubeletStarting           Reason = "KubeletStarting"
	KubeletUnresponsive       Reason = "KubeletUnresponsive"
	RegistrationRefused       Reason = "RegistrationRefused"
)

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
	reasons: map[Reason]reasonDefinition{
		KubeconfigUnreadable:      {remedy: "Wait for kubeadm to finish writing. If it lasts, run `kubeadm reset` and join again."},
		KubeletUnitUnsupported:    {remedy: "Nothing, if the Node gets its ID in another way. Otherwise add $NODEGATE_KUBELET_ARGS to kubelet's command, and move what the message names from the script to the unit's environment, such as KUBELET_EXTRA_ARGS."},
		GateNotInstalled:          {remedy: "Run `systemctl daemon-reload`. If it lasts, look in `systemctl cat kubelet` for a mask of zzzz-nodegate.conf, or a later drop-in that resets ExecStartPre."},
		ReleaseFailed:             {remedy: "Fix what the message names; the agent keeps trying."},
		SettingsUnavailable:       {remedy: "Check that /run/api.sock is mounted and that Bottlerocket's apiserver runs."},
		NotStandalone:             {remedy: "Set settings.kubernetes.standalone-mode = true in the user data of new machines, or use the bootstrap container."},
		StandaloneAfterJoin:       {remedy: "Unless that is meant, run `apiclient set kubernetes.standalone-mode=false`."},
		StandaloneOwnedElsewhere:  {remedy: "Nothing. To hold registration on EKS Anywhere, use the image from `make eksa-image`."},
		HostNameChanged:           {remedy: "Restore the old name (`hostnamectl set-hostname NAME`) and restart kubelet. To keep the new one, run `kubeadm reset` and join again."},
		KubeletCertificateExpired: {remedy: "If the clock is right, make a new certificate on a control plane with `kubeadm kubeconfig user`, put it in that file, and restart kubelet."},
		KubeletCertificatePending: {remedy: "Check that kube-controller-manager runs and has the CA's key, and that the token's group may request certificates.", onlyDoctor: true},
		KubeletExiting:            {remedy: "Fix what kubelet's error names, and run `systemctl restart kubelet`. `nodegate doctor` quotes that error."},
		KubeletNotRunning:         {remedy: "Run `systemctl enable --now kubelet`.", onlyDoctor: true},
		KubeletStandalone:         {remedy: "Restore kubeadm's drop-in 10-kubeadm.conf, as by installing its package again, and run `systemctl daemon-reload && systemctl restart kubelet`.", onlyDoctor: true},
		KubeletStarting:           {remedy: "Nothing, unless it lasts: then kubelet's log says what it waits for.", kind: pending, onlyDoctor: true},
		KubeletUnresponsive:       {remedy: "Run `systemctl kill -s KILL kubelet && systemctl restart kubelet`, which leaves pods running.", onlyDoctor: true},
		RegistrationRefused:       {remedy: "Correct what the apiserver names: the Node's name, labels or taints, or an admission rule. kubelet keeps trying.", onlyDoctor: true},
	},
}

// Join is whether kubeadm gets as far as starting kubelet.
const (
	Join Name = "kubeadm"

	JoinTokenUnknown Reason = "JoinTokenUnknown"
	KubeadmFailed    Reason = "KubeadmFailed"
	KubeadmRunning   Reason = "KubeadmRunning"
)

var joinCheck = Definition{
	Name: Join,
	reasons: map[Reason]reasonDefinition{
		JoinTokenUnknown: {
			remedy:     "On a control plane, run `kubeadm token create --print-join-command`, and join with the command that it prints. If the token is new, check that kube-controller-manager runs.",
			onlyDoctor: true,
		},
		KubeadmRunning: {remedy: "Nothing, unless it lasts: then kubeadm's own output says what it waits for.", kind: pending, onlyDoctor: true},
		KubeadmFailed:  {remedy: "Fix what kubeadm names, and join again.", onlyDoctor: true},
	},
}

// Pods is whether pods start on this host, and whether those that make it a node keep running.
const (
	Pods Name = "pods"

	CgroupDriverMismatch Reason = "CgroupDriverMismatch"
	SandboxFailing       Reason = "SandboxFailing"
	DiskUnwritable       Reason = "DiskUnwritable"
	PodFailing           Reason = "PodFailing"
)

var podsCheck = Definition{
	Name: Pods,
	reasons: map[Reason]reasonDefinition{
		CgroupDriverMismatch: {remedy: "Give the runtime the same cgroup driver as kubelet, and restart it.", onlyDoctor: true},
		SandboxFailing:       {remedy: "Fix what the runtime's error names; kubelet keeps trying.", onlyDoctor: true},
		DiskUnwritable:       {remedy: "Free some space on that file system, or repair it and mount it read-write.", onlyDoctor: true},
		PodFailing:           {remedy: "Fix what the message names; kubelet keeps trying.", onlyDoctor: true},
	},
}
