package output

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"nodegate/internal/clock"
	"nodegate/internal/kube"
)

const (
	// Cluster API puts this on a Node once its Machine has found it.
	machineAnnotation = "cluster.x-k8s.io/machine"
	// maxWakes spans more than ten minutes. By then something else is wrong, such as an ID that BYOH does not accept.
	maxWakes = 16
)

// WakeBYOH changes the ByoHost until the Machine has found the Node. BYOH does not watch Nodes, and after a long hold its
// next look is minutes away. One change is not enough, because BYOH's copy of the Nodes may lag.
//
// A change also wakes the host agent. That does nothing to a host that it has recorded as bootstrapped and that has
// not been released, and the change applies only to a version of the ByoHost that says so.
func WakeBYOH() Output {
	var node types.UID
	var wakes int
	var backoff wait.Backoff
	var notBefore time.Time
	return func(ctx context.Context, pass Pass) Result {
		m, seen := pass.Management, pass.Node.Node
		if m.Host == nil || seen == nil || seen.Metadata.Annotations[machineAnnotation] != "" || !m.Host.Claimed() || !m.Host.Bootstrapped() || m.Host.Released() {
			return Result{}
		}
		if seen.Metadata.UID != node {
			node, wakes, backoff, notBefore = seen.Metadata.UID, 0, clock.Backoff(kube.WatchLag, time.Minute, 2), time.Time{}
		}
		if left := time.Until(notBefore); left > 0 || wakes >= maxWakes {
			return Result{RetryIn: left}
		}
		if err := m.Client.Wake(ctx, m.Host); err == nil || kube.Denied(err) || apierrors.IsInvalid(err) {
			wakes++
		}
		notBefore = time.Now().Add(backoff.Step())
		return Result{RetryIn: time.Until(notBefore)}
	}
}
