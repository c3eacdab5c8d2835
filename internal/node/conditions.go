package node

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

// Reasons that make NetworkUnavailable the agent's own.
const (
	HoldReason     = "NodegateCNINotReady"
	releasedReason = "NodegateReleased"
)

// hasOwnConditions reports whether DeleteConditions has anything to delete.
func hasOwnConditions(node *kube.Node) bool {
	return slices.ContainsFunc(check.Builtin, func(d check.Definition) bool {
		return node.Condition(d.Condition).Type != ""
	})
}

func isOwn(c kube.NodeCondition) bool {
	builtin := slices.ContainsFunc(check.Builtin, func(d check.Definition) bool { return d.Condition == c.Type })
	return builtin || c.Reason == HoldReason || c.Reason == releasedReason || strings.HasPrefix(c.Type, "nodegate/")
}

// ownIsLast reports whether a condition of the agent's is where many scripts expect Ready.
func ownIsLast(node *kube.Node) bool {
	conditions := node.Status.Conditions
	return node.Condition(kube.NodeReady).Type != "" && isOwn(conditions[len(conditions)-1])
}

// ownFirst is the order in which the conditions stand after those changes. The other parties' keep theirs.
func ownFirst(node *kube.Node, changes []kube.NodeCondition) (order []kube.NodeCondition) {
	own := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c kube.NodeCondition) bool { return !isOwn(c) })
	for _, c := range slices.Concat(changes, own, node.Status.Conditions) {
		if key := (kube.NodeCondition{Type: c.Type}); !slices.Contains(order, key) {
			order = append(order, key)
		}
	}
	return order
}

// Summary is what the decision needs to know.
func (s State) Summary() gate.Node {
	summary := gate.Node{Known: s.Known, Exists: s.Node != nil}
	if s.Node == nil {
		return summary
	}
	summary.Name = s.Client.Name
	if by := s.Client.holdSeenBy.Load(); by != nil {
		summary.WritePending = time.Now().Before(*by)
	}
	summary.Karpenter = s.Node.Metadata.Labels["karpenter.sh/nodepool"] != "" ||
		slices.ContainsFunc(s.Node.Spec.Taints, func(taint kube.Taint) bool { return strings.HasPrefix(taint.Key, "karpenter.sh/") })
	summary.Ready = s.Node.Condition(kube.NodeReady).IsTrue()
	switch c := s.Node.Condition(kube.NetworkUnavailable); {
	case c.Reason == HoldReason:
		summary.Held = c.IsTrue()
	case c.Type != "" && c.Reason != releasedReason:
		summary.HeldByOther = c.IsTrue()
		summary.OtherWriterAt = c.LastTransitionTime.Time
		if c.LastHeartbeatTime.After(summary.OtherWriterAt) {
			summary.OtherWriterAt = c.LastHeartbeatTime.Time
		}
	}
	return summary
}

// Changes returns the conditions that have to be written; none if the Node already says the same.
// A changed message alone is not worth a write.
func Changes(node *kube.Node, action gate.ConditionAction, checks []check.Check, now time.Time) []kube.NodeCondition {
	var changes []kube.NodeCondition
	want := func(kind string, isTrue bool, reason, message string) {
		next := kube.NodeCondition{
			Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message,
			LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		}
		if isTrue {
			next.Status = metav1.ConditionTrue
		}
		old := node.Condition(kind)
		if old.Status == next.Status {
			next.LastTransitionTime = old.LastTransitionTime
		}
		if old.Status != next.Status || old.Reason != next.Reason {
			changes = append(changes, next)
		}
	}
	switch action {
	case gate.SetNetworkUnavailable:
		want(kube.NetworkUnavailable, true, HoldReason,
			"This node has a CNI config that does not work yet. The NodegateCNIReady condition, or `nodegate status` on the host, says why.")
	case gate.ClearNetworkUnavailable:
		want(kube.NetworkUnavailable, false, releasedReason, "nodegate does not hold this node.")
	}
	for _, c := range checks {
		if kind, isTrue := c.Condition(); kind != "" {
			want(kind, isTrue, string(c.Reason), c.Message)
		}
	}
	return changes
}

// LiftCommand is how an administrator takes the hold off a Node.
func LiftCommand(name string) string {
	return "kubectl patch node " + check.Quote(name) + ` --subresource=status -p '{"status":{"conditions":[{"type":"NetworkUnavailable","$patch":"delete"}]}}'`
}
