package check

// Node is whether the Node can be read and written. Before a join, it is the search for an older Node of the same name.
const (
	Node Name = "node"

	NodeUnreachable   Reason = "NodeUnreachable"
	NodeAccessDenied  Reason = "NodeAccessDenied"
	NodeMissing       Reason = "NodeMissing"
	NodeNotVisible    Reason = "NodeNotVisible"
	NodeCordoned      Reason = "NodeCordoned"
	NodeHasNoAddress  Reason = "NodeHasNoAddress"
	NodeNotReady      Reason = "NodeNotReady"
	NodeUnderPressure Reason = "NodeUnderPressure"
	NodeUninitialized Reason = "NodeUninitialized"
)

var nodeCheck = Definition{
	Name: Node, Required: ForClusterJoin,
	reasons: map[Reason]reasonDefinition{
		NodeUnreachable:   {remedy: "Check kubelet's log and the apiserver that its kubeconfig names; the agent keeps trying."},
		NodeAccessDenied:  {remedy: "Check that kubelet's certificate is valid and names this Node, and that the Node authorizer is on."},
		NodeMissing:       {remedy: "If kubelet has only just started, wait. Otherwise read its log; a deleted Node returns when kubelet restarts."},
		NodeNotVisible:    {remedy: "Nothing. A scheduling hold, conditions and Events need kubelet's credential.", kind: unseen},
		NodeCordoned:      {remedy: "Unless that is meant, run `kubectl uncordon NAME`.", onlyDoctor: true},
		NodeHasNoAddress:  {remedy: "Give kubelet's --node-ip an address that this host has, or give the host a default route. Then run `systemctl restart kubelet`.", onlyDoctor: true},
		NodeNotReady:      {remedy: "Fix what the message names; `journalctl -u kubelet` has the rest.", onlyDoctor: true},
		NodeUnderPressure: {remedy: "Free what is short, or lower evictionHard in kubelet's config. The condition clears 5 minutes later.", onlyDoctor: true},
		NodeUninitialized: {remedy: "Check that Cluster API's controllers run and reach this cluster, and that the Machine has this Node's providerID.", onlyDoctor: true},
	},
}
