package check

// Node is whether the Node can be read and written. Before a join, it is the search for an older Node of the same name.
const Node Name = "node"

var nodeCheck = Definition{Name: Node, Required: ForClusterJoin}

// The reasons of Node.
var (
	NodeUnreachable   = Node.reason("NodeUnreachable", "Check kubelet's log and the apiserver that its kubeconfig names; the agent keeps trying.")
	NodeAccessDenied  = Node.reason("NodeAccessDenied", "Check that kubelet's certificate is valid and names this Node, and that the Node authorizer is on.")
	NodeMissing       = Node.reason("NodeMissing", "If kubelet has only just started, wait. Otherwise read its log; a deleted Node returns when kubelet restarts.")
	NodeNotVisible    = Node.reason("NodeNotVisible", "Nothing. A scheduling hold, conditions and Events need kubelet's credential.", unseen)
	NodeCordoned      = Node.reason("NodeCordoned", "Unless that is meant, run `kubectl uncordon NAME`.", onlyDoctor)
	NodeHasNoAddress  = Node.reason("NodeHasNoAddress", "Give kubelet's --node-ip an address that this host has, or give the host a default route. Then run `systemctl restart kubelet`.", onlyDoctor)
	NodeNotReady      = Node.reason("NodeNotReady", "Fix what the message names; `journalctl -u kubelet` has the rest.")
	NodeUnderPressure = Node.reason("NodeUnderPressure", "Free what is short, or lower evictionHard in kubelet's config. The condition clears 5 minutes later.", onlyDoctor)
	NodeUninitialized = Node.reason("NodeUninitialized", "Check that Cluster API's controllers run and reach this cluster, and that the Machine has this Node's providerID.", onlyDoctor)
)
