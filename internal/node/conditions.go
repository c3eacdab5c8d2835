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

// conditionsOfChecks lists the Node's conditions that show a check of the agent's, other than the checks of those definitions.
func conditionsOfChecks(node *kube.Node, except []check.Definition) (types []string) {
	for _, c := range node.Status.Conditions {
		if showsCheck(c) && !shownBy(except, c) {
			types = append(types, c.Type)
		}
	}
	return types
}

func shownBy(definitions []check.Definition, c kube.NodeCondition) bool {
	return slices.ContainsFunc(definitions, func(d check.Definition) bool { return d.Condition == c.Type })
}

func showsCheck(c kube.NodeCondition) bool {
	return shownBy(check.Builtin, c) || strings.HasPrefix(c.Type, check.ConditionPrefix)
}

func isOwn(c kube.NodeCondition) bool {
	return showsCheck(c) || c.Reason == check.NetworkHeld || c.Reason == check.NetworkReleased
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
	summary.WritePending, summary.CordonPending = s.Client.hold.pending(), s.Client.cordon.pending()
	summary.Cordon, summary.CordonRefused = CordonOf(s.Node), s.Client.cordonRefused.Load()
	summary.CordonFailing = s.Client.cordonFailures.Load() >= 3
	summary.Karpenter = s.Node.Metadata.Labels["karpenter.sh/nodepool"] != "" ||
		slices.ContainsFunc(s.Node.Spec.Taints, func(taint kube.Taint) bool { return strings.HasPrefix(taint.Key, "karpenter.sh/") })
	summary.Ready = s.Node.Condition(kube.NodeReady).IsTrue()
	switch c := s.Node.Condition(kube.NetworkUnavailable); {
	case c.Reason == check.NetworkHeld:
		summary.Held = c.IsTrue()
	case c.Type != "" && c.Reason != check.NetworkReleased:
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
		want(kube.NetworkUnavailable, true, check.NetworkHeld,
			"This node has a CNI config that does not work yet. The NodegateCNIReady condition, or `nodegate status` on the host, says why.")
	case gate.ClearNetworkUnavailable:
		want(kube.NetworkUnavailable, false, check.NetworkReleased, "nodegate does not hold this node.")
	}
	for _, c := range checks {
		if kind, isTrue := c.Condition(); kind != "" {
			want(kind, isTrue, string(c.Reason), c.Message)
		}
	}
	return changes
}

// LiftCommand is how an administrator takes the condition off a Node.
func LiftCommand(name string) string {
	return "kubectl patch node " + check.Quote(name) + ` --subresource=status -p '{"status":{"conditions":[{"type":"NetworkUnavailable","$patch":"delete"}]}}'`
}
