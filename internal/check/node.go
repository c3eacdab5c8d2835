package check

// Node is whether the Node can be read and written. Before a join, it is the search for an older Node of the same name.
const Node Name = "node"

var nodeCheck = Definition{Name: Node, Required: ForClusterJoin}

// The reasons of Node.
var (
	NodeUnreachable = Node.reason("NodeUnreachable",
		"The Node cannot be read or written.",
		"Check kubelet's log and the apiserver that its kubeconfig names; the agent keeps trying.")
	NodeAccessDenied = Node.reason("NodeAccessDenied",
		"The apiserver refuses kubelet's credential for this Node.",
		"Check that kubelet's certificate is valid and names this Node, and that the Node authorizer is on.")
	NodeMissing = Node.reason("NodeMissing",
		"The host has joined, and has no Node.",
		"If kubelet has only just started, wait. Otherwise read its log; a deleted Node returns when kubelet restarts.")
	NodeNotVisible = Node.reason("NodeNotVisible",
		"There is no credential with which to read the Node.",
		"Nothing. A scheduling hold, conditions and Events need kubelet's credential.", unseen)
	NodeCordoned = Node.reason("NodeCordoned",
		"The Node is cordoned. This is a warning.",
		"Unless that is meant, run `kubectl uncordon NAME`.", onlyDoctor)
	NodeHasNoAddress = Node.reason("NodeHasNoAddress",
		"kubelet cannot set the Node's address.",
		"Give kubelet's --node-ip an address that this host has, or give the host a default route. Then run `systemctl restart kubelet`.", onlyDoctor)
	NodeNotReady = Node.reason("NodeNotReady",
		"The Node is not Ready, or another party keeps it NetworkUnavailable. Only `doctor` sees the latter. It counts as a cause only if no other check has found one.",
		"Fix what the message names; `journalctl -u kubelet` has the rest.")
	NodeUnderPressure = Node.reason("NodeUnderPressure",
		"kubelet is short of disk, memory or process IDs.",
		"Free what is short, or lower evictionHard in kubelet's config. The condition clears 5 minutes later.", onlyDoctor)
	NodeUninitialized = Node.reason("NodeUninitialized",
		"After 30 s, the Node still has the taint that a cloud controller, Cluster API or a node's agent should have removed.",
		"Check that Cluster API's controllers run and reach this cluster, and that the Machine has this Node's providerID.", onlyDoctor)
)
