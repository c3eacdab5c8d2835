package node

import (
	"context"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// Writer brings the Node's conditions and its cordon in line with the decision.
type Writer struct {
	// version is the Node's at the last write. The watch will have shown a newer version by seenBy.
	version string
	seenBy  time.Time
	// reordered is the version whose order has been corrected. If that changed nothing, it is not tried again.
	reordered string
	// cordonFirst takes turns while writes fail, so that a write which keeps failing cannot block the other.
	cordonFirst bool
}

// Wanted is what the Node should show.
type Wanted struct {
	Condition gate.ConditionAction
	Cordon    gate.CordonAction
	// CordonNote is the annotation of a cordon that is set.
	CordonNote string
	// Checks is nil in a process that leaves the checks' conditions as they are.
	Checks check.Set
	// Observing takes the checks' conditions back, since nothing keeps them true in observe mode.
	Observing bool
}

// Write makes at most one request. Whatever keeps pods off, or lets them on, comes before what only reports.
func (w *Writer) Write(ctx context.Context, n State, wanted Wanted) worker.OutputResult {
	if n.Node == nil {
		return worker.OutputResult{}
	}
	var outdated []string
	if wanted.Observing {
		wanted.Checks, outdated = nil, conditionsOfChecks(n.Node, nil)
	} else if wanted.Checks != nil {
		outdated = conditionsOfChecks(n.Node, wanted.Checks.Table())
	}
	changes, version := Changes(n.Node, wanted.Condition, wanted.Checks, time.Now()), n.Node.Metadata.ResourceVersion
	cordons := wanted.Cordon != gate.LeaveCordon && (wanted.Condition == gate.LeaveNetworkUnavailable || w.cordonFirst)
	reorders := !wanted.Observing && ownIsLast(n.Node) && version != w.reordered
	var err error
	switch left := time.Until(w.seenBy); {
	case !cordons && len(changes) == 0 && len(outdated) == 0 && !reorders:
		return worker.OutputResult{}
	case left > 0 && version == w.version:
		return worker.OutputResult{RetryIn: left}
	case cordons:
		err = n.Client.writeCordon(ctx, n.Node, wanted.Cordon, wanted.CordonNote)
	case len(changes) == 0 && len(outdated) > 0:
		err = n.Client.deleteConditions(ctx, outdated)
	default:
		if err = n.Client.Write(ctx, n.Node, changes); err == nil && len(changes) == 0 {
			w.reordered = version
		}
	}
	failed := err != nil && !apierrors.IsConflict(err)
	if w.cordonFirst = failed && !cordons; failed {
		return worker.OutputResult{Err: err, Fault: n.Client.Explain(err), Urgent: n.Client.Urgent}
	}
	w.version, w.seenBy = version, time.Now().Add(kube.WatchLag)
	return worker.OutputResult{RetryIn: kube.WatchLag}
}

type statusPatch[C any] struct {
	metav1.TypeMeta
	Metadata struct {
		Name            string    `json:"name,omitempty"`
		UID             types.UID `json:"uid,omitempty"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions []C `json:"conditions,omitempty"`
		Order      []C `json:"$setElementOrder/conditions,omitempty"`
	} `json:"status"`
}

// Write applies conditions, provided that the Node has not changed since they were decided.
// If they add NetworkUnavailable, only that is written, and the rest has to be asked for again.
func (c *Client) Write(ctx context.Context, seen *kube.Node, conditions []kube.NodeCondition) error {
	hold := slices.IndexFunc(conditions, func(c kube.NodeCondition) bool { return c.Reason == check.NetworkHeld })
	if hold >= 0 {
		defer c.hold.begin()()
	}
	if hold >= 0 && seen.Condition(kube.NetworkUnavailable).Type == "" {
		return c.addHold(ctx, seen, conditions[hold])
	}
	var patch statusPatch[kube.NodeCondition]
	patch.Metadata.ResourceVersion, patch.Status.Conditions = seen.Metadata.ResourceVersion, conditions
	patch.Status.Order = ownFirst(seen, conditions)
	return send(ctx, c, types.StrategicMergePatchType, patch)
}

// addHold has to land before kubelet reports Ready. Controllers write a new Node many times, so a resourceVersion
// precondition would keep failing. An apply that is not forced conflicts only if someone else has written this very condition.
func (c *Client) addHold(ctx context.Context, seen *kube.Node, hold kube.NodeCondition) error {
	patch := statusPatch[kube.NodeCondition]{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	patch.Metadata.Name, patch.Metadata.UID, patch.Status.Conditions = c.Name, seen.Metadata.UID, []kube.NodeCondition{hold}
	if seen.Condition(kube.NodeReady).Type != "" { // naming Ready, with no other field, keeps it behind the hold
		patch.Status.Conditions = append(patch.Status.Conditions, kube.NodeCondition{Type: kube.NodeReady})
	}
	return send(ctx, c, types.ApplyYAMLPatchType, patch)
}

// DeleteConditions deletes the conditions of the agent's checks, which nothing would keep true once it is gone.
func (c *Client) DeleteConditions(ctx context.Context) error {
	node, err := c.Get(ctx)
	if node == nil {
		return err
	}
	return c.deleteConditions(ctx, conditionsOfChecks(node, nil))
}

func (c *Client) deleteConditions(ctx context.Context, kinds []string) error {
	var patch statusPatch[map[string]string]
	for _, kind := range kinds {
		patch.Status.Conditions = append(patch.Status.Conditions, map[string]string{"type": kind, "$patch": "delete"})
	}
	return send(ctx, c, types.StrategicMergePatchType, patch)
}

func send[C any](ctx context.Context, c *Client, kind types.PatchType, patch statusPatch[C]) error {
	return kube.Write(ctx, c.Request(http.MethodPatch, nodes, c.Name, "status"), kind, patch)
}
