package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Platform is the kind of host that a remedy has to fit.
type Platform int

// The platforms. A reason's own remedy is the one for Kubeadm.
const (
	Kubeadm Platform = iota
	// BYOH is a kubeadm host that Cluster API joins and resets.
	BYOH
	Bottlerocket
	// EKS is Bottlerocket with an IAM credential.
	EKS
	// EKSAnywhere is Bottlerocket while the kubeadm-bootstrap container joins it.
	EKSAnywhere
)

// IsBottlerocket is true of each platform with that OS.
func (p Platform) IsBottlerocket() bool { return p >= Bottlerocket }

func (p Platform) remedy(c Check) string {
	if p.IsBottlerocket() {
		c.Remedy = cmp.Or(otherRemedies[Bottlerocket][c.Reason], c.Remedy)
	}
	remedy := cmp.Or(otherRemedies[p][c.Reason], c.Remedy)
	if replaces.MatchString(remedy) && !strings.HasSuffix(remedy, replaceWarning) {
		remedy += replaceWarning
	}
	return remedy
}

// replaces matches a remedy that has a machine replaced.
var replaces = regexp.MustCompile(`[Rr]eplace (this|the) (machine|instance)|kubectl delete machine`)

const replaceWarning = " Never replace a cluster's only control plane."

// For returns the set with remedies that can be followed on that platform, and that name that Node.
func (s Set) For(platform Platform, node string) Set {
	s = slices.Clone(s)
	for i, c := range s {
		s[i].Remedy = platform.remedy(c)
		for _, command := range []string{"kubectl delete node ", "kubectl cordon ", "kubectl uncordon "} {
			s[i].Remedy = strings.Replace(s[i].Remedy, command+"NAME", command+Quote(cmp.Or(node, "NAME")), 1)
		}
	}
	return s
}

// WithFixedText has nothing of this host in it: only the reason's own remedy for that platform, and no message.
func (c Check) WithFixedText(platform Platform) Check {
	c.Message, c.Remedy = "", reasons[c.Reason].remedy
	c.Remedy = platform.remedy(c)
	return c
}

// OtherRemedies lists the platforms on which the reason has a remedy of its own, each as a line that names the platform.
func (r Reason) OtherRemedies() (lines []string) {
	for p, name := range []string{BYOH: "BYOH", Bottlerocket: "Bottlerocket", EKS: "EKS", EKSAnywhere: "EKS Anywhere"} {
		if otherRemedies[Platform(p)][r] != "" {
			lines = append(lines, "On "+name+": "+Platform(p).remedy(Check{Reason: r}))
		}
	}
	return lines
}

// ResetWarning ends each remedy that has a host reset.
const ResetWarning = " Never reset a cluster's only control plane."

const (
	replaceMachine = "delete its Machine in the management cluster (`kubectl delete machine NAME`), and BYOH resets the host and joins it again."
	hostLog        = "From the admin container, `sudo sheltie journalctl -u %s` has the rest."
	mapRole        = "Give this instance's IAM role an access entry of type EC2_LINUX, or map it in aws-auth. Check settings.kubernetes.cluster-name too."
	agentsFiles    = "delete provider-id*.json from /.bottlerocket/host-containers/current in the agent's container."
)

// otherRemedies take the place of those that would have an operator run kubeadm behind Cluster API's back,
// or use a shell, systemctl and files under /etc, which Bottlerocket does not offer.
var otherRemedies = map[Platform]map[Reason]string{
	BYOH: {
		JoinTokenUnknown: "Cluster API's bootstrap token has expired. If the cluster's controller manager runs, " + replaceMachine,
		KubeadmFailed:    "Fix what kubeadm names, in the host's image or the bootstrap data. BYOH tries again by itself.",
		NodeHasNoID:      "Nothing, if BYOH is about to patch one in. Otherwise " + replaceMachine,
		NodeIDInvalid:    "An ID cannot be changed. Remove that ID from the bootstrap data. Then " + replaceMachine,
	},
	Bottlerocket: {
		AgentDown:                 "Run `apiclient set host-containers.nodegate.enabled=true`. The console says why the container stopped.",
		ClockSkew:                 "Give this host a time server that it can reach, in settings.ntp.time-servers. If its clock is right, renew the apiserver's certificate.",
		CNIBridgeStale:            "Drain the Node and run `apiclient reboot`, which removes the bridge. If the host's own network runs over it, correct the config instead.",
		CNINotLoaded:              "Drain the Node and run `apiclient reboot`. " + fmt.Sprintf(hostLog, "containerd"),
		ConfigInvalid:             "Correct the key that the message names, print new user data with `nodegate user-data`, and apply its user-data setting.",
		DNSFailure:                "Check the name's DNS record, and settings.dns.name-servers.",
		IDFromOtherHost:           "If this is a copy of a machine that is still in use, replace this machine with one from a fresh image. Otherwise " + agentsFiles,
		IDMismatch:                "To keep the other ID, " + agentsFiles + " Otherwise replace this machine.",
		KubeconfigUnreadable:      "Correct the setting that the message names, with `apiclient set`.",
		KubeletCertificateExpired: "Replace this machine. If the clock is wrong, correct settings.ntp.time-servers instead.",
		KubeletExiting:            "Correct the setting under settings.kubernetes that kubelet's error names, with `apiclient set`. " + fmt.Sprintf(hostLog, "kubelet"),
		KubeletNotRunning:         "Run `apiclient reboot`. If it lasts, the console says which bootstrap container or service has failed.",
		KubeletUnresponsive:       "Run `apiclient reboot`. " + fmt.Sprintf(hostLog, "kubelet"),
		NodeHasNoAddress:          "Set settings.kubernetes.node-ip to an address of this host, with `apiclient set`.",
		NodeHasNoID:               "To give it one, replace this machine.",
		NodeIDInvalid:             "An ID cannot be changed. Correct settings.kubernetes.provider-id in the user data, and replace this machine.",
		NodeMissing:               "If kubelet has only just started, wait. A deleted Node returns when kubelet restarts, as after `apiclient reboot`.",
		NodeNotReady:              "Fix what the message names. " + fmt.Sprintf(hostLog, "kubelet"),
		PodFailing:                "Fix what the message names. A static pod comes from settings.kubernetes.static-pods.",
		RegistrationRefused:       "Correct what the apiserver names. The Node's name, labels and taints are under settings.kubernetes.",
		RuntimeUnavailable:        "Correct what the message names under settings.container-runtime or settings.container-registry, and run `apiclient reboot`.",
		SandboxFailing:            "Fix what the message names. Registries are under settings.container-registry. " + fmt.Sprintf(hostLog, "containerd"),
		Unauthorized:              "The token or certificate has expired or is unknown. Before a join, run `apiclient set kubernetes.bootstrap-token=TOKEN` with a new token. After one, replace this machine.",
		VIPOnThisHost:             "Keep that address if this host is reached at it, and correct settings.kubernetes.api-server. Only if it is the cluster's VIP, remove the static pod that puts it here.",
	},
	EKS: {
		IDFromOtherHost:  "Remove provider-id from the user data, use an AMI that has never booted, and replace this instance.",
		NodeNotVisible:   "Make the container superpowered. If it is, aws-iam-authenticator fails: check the instance profile, and that the metadata service answers.",
		NodeAccessDenied: mapRole,
		NotStandalone:    "Give new instances the user data of `nodegate user-data`. Karpenter drops standalone-mode, so there add --karpenter.",
		Unauthorized:     mapRole,
	},
	EKSAnywhere: {
		AgentDown:     "Nothing: on EKS Anywhere there is only the hold, and no daemon.",
		ConfigInvalid: "Correct the key that the message names, and build the image again with `make eksa-image`.",
		Unauthorized:  "Cluster API's bootstrap token has expired, or is another cluster's. Delete this Machine in the management cluster (`kubectl delete machine NAME`).",
	},
}
