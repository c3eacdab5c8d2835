package check

// Node is whether the Node can be read and written. Before a join, it is the search for an older Node of the same name.
const Node Name = "node"

// The reasons of the node check.
const (
	NodeUnreachable  Reason = "NodeUnreachable"
	NodeAccessDenied Reason = "NodeAccessDenied"
	NodeMissing      Reason = "NodeMissing"
	NodeNotVisible   Reason = "NodeNotVisible"
)

var nodeCheck = Definition{
	Name: Node, Required: ForClusterJoin,
	reasons: map[Reason]reasonDefinition{
		NodeUnreachable:  {remedy: "Check kubelet's log and the apiserver that its kubeconfig names; the agent keeps trying."},
		NodeAccessDenied: {remedy: "Check that kubelet's certificate is valid and names this Node, and that the Node authorizer is on."},
		NodeMissing:      {remedy: "If kubelet has only just started, wait. Otherwise read its log; a deleted Node returns when kubelet restarts."},
		NodeNotVisible:   {remedy: "Nothing. A scheduling hold, conditions and Events need kubelet's client certificate."},
	},
}
