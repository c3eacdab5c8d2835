package check

// Join is whether kubeadm gets as far as starting kubelet.
const Join Name = "kubeadm"

// The reasons of the kubeadm check.
const (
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
