package check

// ClusterAPI is whether the host's ByoHost can be read and written, and whether its join is still wanted.
// Only JoinCancelled is a failure: no join waits for the management cluster.
const ClusterAPI Name = "clusterAPI"

var clusterAPICheck = Definition{Name: ClusterAPI, Required: ForEveryJoin}

// The reasons of ClusterAPI.
var (
	JoinCancelled = ClusterAPI.reason("JoinCancelled",
		"The host's Machine was deleted during the join, so the join is ended.",
		"Nothing: BYOH returns the host to the pool. If this lasts, run `kubeadm reset`.")
	ManagementUnreachable = ClusterAPI.reason("ManagementUnreachable",
		"The ByoHost cannot be read or written, so it may show an old state.",
		"Check the path to the management cluster. That includes HTTPS_PROXY and NO_PROXY, as set for nodegate.service. No join waits for it.")
	ManagementAccessDenied = ClusterAPI.reason("ManagementAccessDenied",
		"The management cluster refuses the host agent's credential.",
		"Check that the BYOH host agent's certificate is valid, and that the group byoh:hosts may watch and patch ByoHosts and their status.")
	ByoHostMissing = ClusterAPI.reason("ByoHostMissing",
		"No ByoHost has this host's name and MAC address.",
		"Start the BYOH host agent, which registers the host. If it has, set clusterAPI.namespace to its --namespace.")
	BYOHKubeconfigUnreadable = ClusterAPI.reason("BYOHKubeconfigUnreadable",
		"The host agent's kubeconfig does not load.",
		"Set clusterAPI.kubeconfig to the BYOH host agent's kubeconfig, or clusterAPI.enabled to false.")
)
