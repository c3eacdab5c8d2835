package output

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/node"
)

// Conditions brings the Node's conditions in line with the decision.
func Conditions() Output { return new(conditionWriter).apply }

type conditionWriter struct {
	client  *node.Client
	backoff *kube.Backoff
	// version is the Node's at the last write.
	version   string
	notBefore time.Time
	fault     check.Check
}

func (w *conditionWriter) apply(ctx context.Context, pass Pass) Result {
	client, seen := pass.Node.Client, pass.Node.Node
	if seen == nil {
		return Result{}
	}
	if client != w.client {
		*w = conditionWriter{client: client, backoff: client.NewBackoff()}
	}
	// An ID that is about to be recorded is not called valid yet, or the condition would flap where recording fails.
	checks := slices.DeleteFunc(slices.Clone(pass.Status.Checks), func(c check.Check) bool {
		return c.Name == check.ProviderID && c.OK && pass.Status.ProviderID != "" && !pass.Status.Recorded
	})
	if pass.Config.Observes() {
		checks = nil
	}
	changes := node.Changes(seen, pass.Decision.Condition, checks, pass.Now.Wall)
	write := func() error { return client.Write(ctx, seen, changes) }
	// What was written before a switch to observe mode is taken back, since nothing would keep it true.
	if len(changes) == 0 && pass.Config.Observes() && node.HasOwnConditions(seen) {
		write = func() error { return client.DeleteConditions(ctx) }
	} else if len(changes) == 0 {
		w.fault = check.Check{}
		return Result{}
	}
	if left := time.Until(w.notBefore); left > 0 && (w.fault.Applies() || seen.Metadata.ResourceVersion == w.version) {
		return Result{Fault: w.fault, RetryIn: left}
	}

	delay := kube.WatchLag
	if err := write(); err == nil || apierrors.IsConflict(err) {
		w.backoff, w.fault = client.NewBackoff(), check.Check{}
	} else {
		delay, w.fault = w.backoff.Next(err), client.Explain(err)
	}
	w.version, w.notBefore = seen.Metadata.ResourceVersion, time.Now().Add(delay)
	return Result{Fault: w.fault, RetryIn: delay}
}
