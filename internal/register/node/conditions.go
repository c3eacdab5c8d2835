package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// Reasons that make NetworkUnavailable the agent's own.
const (
	HoldReason     = "NodegateCNINotReady"
	releasedReason = "NodegateReleased"
)

// Condition is the zero value if the Node has none of that type.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// HasOwnConditions reports whether DeleteConditions has anything to delete.
func HasOwnConditions(node *corev1.Node) bool {
	return slices.ContainsFunc(check.Table, func(d check.Definition) bool {
		return Condition(node, corev1.NodeConditionType(d.Condition)).Type != ""
	})
}

// Summary is what the decision needs to know.
func (s State) Summary() gate.Node {
	summary := gate.Node{Known: s.Known, Exists: s.Node != nil}
	if s.Node == nil {
		return summary
	}
	if by := s.Client.holdSeenBy.Load(); by != nil {
		summary.WritePending = time.Now().Before(*by)
	}
	summary.Ready = Condition(s.Node, corev1.NodeReady).Status == corev1.ConditionTrue
	switch c := Condition(s.Node, corev1.NodeNetworkUnavailable); {
	case c.Reason == HoldReason:
		summary.Held = c.Status == corev1.ConditionTrue
	case c.Type != "" && c.Reason != releasedReason:
		summary.HeldByOther = c.Status == corev1.ConditionTrue
		summary.OtherWriterAt = c.LastTransitionTime.Time
		if c.LastHeartbeatTime.After(summary.OtherWriterAt) {
			summary.OtherWriterAt = c.LastHeartbeatTime.Time
		}
	}
	return summary
}

// Changes returns the conditions that have to be written; none if the Node already says the same.
// A changed message alone is not worth a write.
func Changes(node *corev1.Node, action gate.ConditionAction, checks []check.Check, now time.Time) []corev1.NodeCondition {
	var changes []corev1.NodeCondition
	want := func(kind corev1.NodeConditionType, isTrue bool, reason, message string) {
		next := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: message,
			LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		}
		if isTrue {
			next.Status = corev1.ConditionTrue
		}
		old := Condition(node, kind)
		if old.Status == next.Status {
			next.LastTransitionTime = old.LastTransitionTime
		}
		if old.Status != next.Status || old.Reason != next.Reason {
			changes = append(changes, next)
		}
	}
	switch action {
	case gate.SetNetworkUnavailable:
		want(corev1.NodeNetworkUnavailable, true, HoldReason,
			"This node has a CNI config that does not work yet. The NodegateCNIReady condition, or `nodegate status` on the host, says why.")
	case gate.ClearNetworkUnavailable:
		want(corev1.NodeNetworkUnavailable, false, releasedReason, "nodegate does not hold this node.")
	}
	for _, c := range checks {
		if kind, isTrue := c.Condition(); kind != "" {
			want(corev1.NodeConditionType(kind), isTrue, string(c.Reason), c.Message)
		}
	}
	return changes
}

// LiftCommand is how an administrator takes the hold off a Node.
func LiftCommand(name string) string {
	return "kubectl patch node " + name + ` --subresource=status -p '{"status":{"conditions":[{"type":"NetworkUnavailable","$patch":"delete"}]}}'`
}
