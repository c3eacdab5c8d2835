package node

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

// CordonAnnotation marks the agent's own cordon.
const CordonAnnotation = "nodegate/cordoned"

// drainTaints are those of the autoscalers' drains, and of a node that is shut down for good.
var drainTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "node.kubernetes.io/out-of-service"}

// CordonOf says whose cordon the Node has.
func CordonOf(node *kube.Node) gate.CordonState {
	switch annotated := node.Metadata.Annotations[CordonAnnotation] != ""; {
	case annotated && node.Spec.Unschedulable && !claimedByOther(node):
		return gate.OwnCordon
	case annotated:
		return gate.CordonTakenOver
	case node.Spec.Unschedulable, claimedByOther(node):
		return gate.OthersCordon
	}
	return gate.NoCordon
}

// claimedByOther finds a Node that is being deleted or drained, and one that was uncordoned and cordoned again unseen.
// `kubectl cordon` writes nothing to a Node that is cordoned already, so that cannot be found.
func claimedByOther(node *kube.Node) bool {
	return !node.Metadata.DeletionTimestamp.IsZero() || node.Metadata.Annotations["weave.works/kured-reboot-in-progress"] != "" ||
		slices.ContainsFunc(node.Spec.Taints, func(taint kube.Taint) bool { return slices.Contains(drainTaints, taint.Key) }) ||
		slices.ContainsFunc(node.Metadata.ManagedFields, func(entry kube.ManagedFields) bool {
			return entry.Manager != kube.FieldManager && entry.FieldsV1.Spec.Unschedulable != nil
		})
}

// CordonNote is the annotation's text.
func CordonNote(in gate.Input, d gate.Decision) string {
	var awaited []string
	for _, c := range d.Awaiting {
		awaited = append(awaited, string(c.Name))
	}
	until := "at " + in.Now.Wall.Add(d.Remaining).UTC().Format(time.RFC3339)
	if in.Policy.FailOnTimeout {
		until = "never, since hold.onTimeout is fail"
	}
	return fmt.Sprintf("nodegate keeps workloads off this new node until these checks pass: %s. `nodegate status` on the host says more. "+
		"Its deadline is %s. `%s` ends the hold now.", strings.Join(awaited, ", "), until, UncordonCommand(in.Node.Name))
}

// UncordonCommand is how an administrator lifts the cordon.
func UncordonCommand(name string) string { return "kubectl uncordon " + check.Quote(name) }

// LiftCommands is how an administrator takes off a Node whatever a hold may have put there.
func LiftCommands(name string, s gate.State) string {
	switch {
	case s.Cordoned && s.ConditionSet:
		return UncordonCommand(name) + "; " + LiftCommand(name)
	case s.Cordoned:
		return UncordonCommand(name)
	}
	return LiftCommand(name)
}

// writeCordon is one patch, which applies only to the version of the Node that the action was decided on.
func (c *Client) writeCordon(ctx context.Context, seen *kube.Node, action gate.CordonAction, note string) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec map[string]*bool `json:"spec,omitempty"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = seen.Metadata.ResourceVersion, map[string]*string{CordonAnnotation: nil}
	switch action {
	case gate.SetCordon:
		defer c.cordon.begin()()
		patch.Metadata.Annotations[CordonAnnotation], patch.Spec = &note, map[string]*bool{"unschedulable": new(true)}
	case gate.LiftCordon:
		patch.Spec = map[string]*bool{"unschedulable": nil}
	}
	err := kube.Write(ctx, c.Request(http.MethodPatch, nodes, c.Name), types.MergePatchType, patch)
	c.cordonRefused.Store(action == gate.SetCordon && kube.Refused(err))
	c.cordonFailures.Add(1)
	if err == nil {
		c.cordonFailures.Store(0)
	}
	return err
}

// CordonCheck says what keeps workloads off the node. It applies only during the second stage.
func CordonCheck(in gate.Input, d gate.Decision) check.Check {
	const consequence = "so the trial and your checks only report"
	switch hold := d.State.Scheduling; {
	case !hold.Active:
		return check.Check{}
	case in.Node.Cordon == gate.OwnCordon:
		return check.Pass(check.Cordon, "it keeps workloads off, and lets DaemonSets start; `%s` ends the hold", UncordonCommand(in.Node.Name))
	case !hold.CordonGivenUp:
		return check.Check{}
	case in.Node.Cordon == gate.OthersCordon:
		return check.Warn(check.CordonAbsent, "someone else has cordoned the Node or is draining it, %s", consequence)
	}
	return check.Warn(check.CordonAbsent, "the Node could not be cordoned, %s", consequence)
}
