package unit

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/worker"
)

const (
	// firstLook keeps the monitor out of the way of kubelet's start.
	firstLook = 3 * time.Second
	interval  = 30 * time.Second
	// A kubelet that was found down, or has been restarted manyRestarts times, counts as healthy again once it has run for
	// the time of recovery.
	manyRestarts, recovery = 3, 5 * time.Minute
)

// KubeletMonitor notices a kubelet that is stopped, or keeps exiting. Finding out why is left to `doctor`.
type KubeletMonitor struct {
	ask    AskFunc
	worker *worker.Worker[bool, check.Check]
}

// NewKubeletMonitor returns a monitor that sends wake after each change.
func NewKubeletMonitor(ask AskFunc, wake worker.Signal) *KubeletMonitor {
	return &KubeletMonitor{ask: ask, worker: worker.New[bool, check.Check](wake)}
}

// SetTarget says whether kubelet should be running. Until kubeadm has configured kubelet, kubelet exits at each start,
// which is no fault.
func (m *KubeletMonitor) SetTarget(ctx context.Context, shouldRun bool) {
	m.worker.SetTarget(ctx, shouldRun, func(_ bool, c *check.Check) { *c = check.Check{} }, func(ctx context.Context, _ worker.Signal) {
		var baseline int
		for delay := firstLook; clock.Sleep(ctx, delay); delay = clock.Jitter(interval) {
			s, err := m.ask(ctx, Kubelet)
			if err != nil {
				continue
			}
			// systemd's count includes exits from before the join, and exits from long ago.
			if delay == firstLook || s.Restarts < baseline || s.Age >= recovery {
				baseline = s.Restarts
			}
			old := m.Check()
			if found := exits(s, old.Reason == check.KubeletExiting || s.Restarts-baseline >= manyRestarts); found != old {
				m.worker.Update(ctx, func(c *check.Check) { *c = found })
			}
		}
	})
}

// Check is the zero value unless kubelet is stopped or has been exiting.
func (m *KubeletMonitor) Check() check.Check {
	_, c := m.worker.Latest()
	return c
}

func exits(s State, hasBeenExiting bool) check.Check {
	if hasBeenExiting && (s.Phase == Starting || (s.Phase == Running && s.Age < recovery)) {
		return check.Warn(check.KubeletExiting, "kubelet has been exiting, and has not run for %s since", recovery)
	}
	return KubeletDown(s)
}

// KubeletDown is the zero value unless a kubelet in that state is stopped or has exited.
func KubeletDown(s State) check.Check {
	switch s.Phase {
	case Stopped, Masked, Absent:
		return check.Fail(check.KubeletNotRunning, "kubelet is not running, and nothing is about to start it")
	case Exited:
		return check.Fail(check.KubeletExiting, "kubelet has exited, or its start has failed")
	}
	return check.Check{}
}
