package byoh

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

const (
	// Cluster API puts this annotation on a Node once its Machine has found the Node.
	machineAnnotation = "cluster.x-k8s.io/machine"
	// maxWakes spans more than ten minutes. By then something else is wrong, such as an ID that BYOH does not accept.
	maxWakes = 16
)

// Waker changes the ByoHost until the Machine has found the Node. BYOH does not watch Nodes, and after a long hold its
// next look is minutes away. One change is not enough, because BYOH's copy of the Nodes may lag.
//
// A change also wakes the host agent. That does nothing to a host that it has recorded as bootstrapped and that has
// not been released, and the change applies only to a version of the ByoHost that says so.
type Waker struct {
	node  types.UID
	wakes int
}

// Write changes the ByoHost once, if that is due. node is nil while it cannot be read.
func (w *Waker) Write(ctx context.Context, m State, node *kube.Node) worker.OutputResult {
	joined := m.Host != nil && m.Host.Claimed() && m.Host.Bootstrapped() && !m.Host.Released()
	if !joined || node == nil || node.Metadata.Annotations[machineAnnotation] != "" {
		return worker.OutputResult{}
	}
	if node.Metadata.UID != w.node {
		*w = Waker{node: node.Metadata.UID}
	}
	if w.wakes == maxWakes {
		return worker.OutputResult{}
	}
	pause := clock.Jitter(min(kube.WatchLag<<w.wakes, time.Minute))
	err := m.Client.Wake(ctx, m.Host)
	if err == nil || kube.Denied(err) || apierrors.IsInvalid(err) {
		w.wakes, err = w.wakes+1, nil
	}
	return worker.OutputResult{Err: err, Pause: pause}
}
