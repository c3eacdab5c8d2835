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

// ConditionWriter brings the Node's conditions in line with the decision.
type ConditionWriter struct {
	// version is the Node's at the last write. The watch will have shown a newer version by seenBy.
	version string
	seenBy  time.Time
	// reordered is the version whose order has been corrected. If that changed nothing, it is not tried again.
	reordered string
}

// Write makes at most one request. In observe mode it takes the checks' conditions back, since nothing keeps them true.
func (w *ConditionWriter) Write(ctx context.Context, n State, action gate.ConditionAction, checks check.Set, observing bool) worker.OutputResult {
	if n.Node == nil {
		return worker.OutputResult{}
	}
	if observing {
		checks = nil
	}
	changes := Changes(n.Node, action, checks, time.Now())
	version := n.Node.Metadata.ResourceVersion
	withdraws, reorders := observing && hasOwnConditions(n.Node), !observing && ownIsLast(n.Node) && version != w.reordered
	if len(changes) == 0 && !withdraws && !reorders {
		return worker.OutputResult{}
	}
	if left := time.Until(w.seenBy); left > 0 && version == w.version {
		return worker.OutputResult{RetryIn: left}
	}
	var err error
	if len(changes) == 0 && withdraws {
		err = n.Client.DeleteConditions(ctx)
	} else {
		err = n.Client.Write(ctx, n.Node, changes)
	}
	if err != nil && !apierrors.IsConflict(err) {
		return worker.OutputResult{Err: err, Fault: n.Client.Explain(err), Urgent: n.Client.HoldActive}
	}
	if len(changes) == 0 {
		w.reordered = version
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
	hold := slices.IndexFunc(conditions, func(c kube.NodeCondition) bool { return c.Reason == HoldReason })
	if hold >= 0 {
		latest := new(time.Now().Add(kube.RequestTimeout + kube.WatchLag))
		c.holdSeenBy.Store(latest)
		defer func() { c.holdSeenBy.CompareAndSwap(latest, new(time.Now().Add(kube.WatchLag))) }()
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

// DeleteConditions deletes the agent's own conditions, which nothing would keep true once it is gone.
func (c *Client) DeleteConditions(ctx context.Context) error {
	var patch statusPatch[map[string]string]
	for _, definition := range check.Builtin {
		if definition.Condition != "" {
			patch.Status.Conditions = append(patch.Status.Conditions, map[string]string{"type": definition.Condition, "$patch": "delete"})
		}
	}
	return send(ctx, c, types.StrategicMergePatchType, patch)
}

func send[C any](ctx context.Context, c *Client, kind types.PatchType, patch statusPatch[C]) error {
	return kube.Write(ctx, c.Request(http.MethodPatch, nodes, c.Name, "status"), kind, patch)
}
