package stuck

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/hostfs"
	"nodegate/internal/unit"
	"nodegate/internal/worker"
)

const (
	interval = 30 * time.Second
	// longestPause is how seldom the journal is read for pods that have no errors, such as a Job's that has ended.
	longestPause = 5 * time.Minute
	// longestRetry is above the time from one failure of a sandbox to the next, with a plugin that waits 30 s for its daemon.
	longestRetry = 90 * time.Second
	// keepsFailing is the number of errors from which a failure is reported. kubelet tries about four times a minute.
	keepsFailing = 3
)

// Target is the node to watch. Values are comparable.
type Target struct{ Socket, PodsDir string }

// Monitor notices sandboxes that keep failing. It asks nothing of the apiserver, and reads kubelet's log only while
// kubelet has a pod for which the runtime has no sandbox.
type Monitor struct {
	root    hostfs.Root
	pods    cni.Pods
	journal unit.JournalFunc
	worker  *worker.Worker[Target, check.Check]
}

// NewMonitor returns a monitor that sends wake after each change.
func NewMonitor(root hostfs.Root, pods cni.Pods, journal unit.JournalFunc, wake worker.Signal) *Monitor {
	return &Monitor{root: root, pods: pods, journal: journal, worker: worker.New[Target, check.Check](wake)}
}

// SetTarget stops the monitor if the target is zero.
func (m *Monitor) SetTarget(ctx context.Context, target Target) {
	m.worker.SetTarget(ctx, target, func(_ Target, c *check.Check) { *c = check.Check{} }, func(ctx context.Context, _ worker.Signal) {
		// known had no sandbox at the last reading of the journal. The pause after a reading doubles while it finds no failure.
		var known []string
		var readAt time.Time
		var pause time.Duration
		for clock.Sleep(ctx, clock.Jitter(interval)) {
			waiting, _, err := m.withoutSandbox(ctx, target)
			if slices.ContainsFunc(waiting, func(uid string) bool { return !slices.Contains(known, uid) }) {
				pause = 0
			}
			known = waiting
			var failing []Pod
			if err == nil && len(waiting) > 0 && time.Since(readAt) >= pause {
				failing, err = m.failing(ctx, target)
				readAt, pause = time.Now(), min(2*pause+interval/2, longestPause)
				if len(failing) > 0 {
					pause = 0
				}
			}
			var found check.Check
			if i := slices.IndexFunc(failing, func(p Pod) bool { return p.Errors >= keepsFailing }); i >= 0 {
				found = check.Fail(check.SandboxFailing, "%s", failing[i].Describe(new(redact.Redactor).Quote))
			}
			if err == nil && found != m.Check() { // the runtime has a check of its own
				m.worker.Update(ctx, func(c *check.Check) { *c = found })
			}
		}
	})
}

// Check is the zero value unless a pod keeps getting no sandbox, for a cause that is not its own.
func (m *Monitor) Check() check.Check {
	_, c := m.worker.Latest()
	return c
}

// withoutSandbox lists the UIDs of kubelet's pods that have no ready sandbox, and the sandboxes of the others.
func (m *Monitor) withoutSandbox(ctx context.Context, target Target) (uids []string, ready []Part, err error) {
	dirs, _ := os.ReadDir(m.root.Path(target.PodsDir)) // kubelet makes it at its first start
	if len(dirs) == 0 {
		return nil, nil, nil
	}
	sandboxes, err := m.pods.Sandboxes(ctx, m.root.Path(target.Socket), func(cni.Sandbox) bool { return false })
	for _, s := range sandboxes {
		ready = append(ready, Part{PodUID: s.UID, Created: s.Created, Running: true})
	}
	for _, dir := range dirs {
		if !slices.ContainsFunc(ready, func(part Part) bool { return part.PodUID == dir.Name() }) {
			uids = append(uids, dir.Name())
		}
	}
	return uids, ready, err
}

// failing lists the pods that get no sandbox, for a cause that is not their own.
func (m *Monitor) failing(ctx context.Context, target Target) ([]Pod, error) {
	// The limit bounds the memory, and still has each of a full node's pods often enough.
	entries, err := m.journal.Entries(ctx, "--unit="+unit.Kubelet, fmt.Sprintf("--since=-%.0fs", RetryWithin.Seconds()),
		"--grep="+SyncFailed+".*PodSandboxError", "--lines=800")
	if err != nil {
		return nil, err
	}
	view := View{Now: time.Now()}
	for _, entry := range entries {
		view.Log = append(view.Log, unit.ParseLine(entry))
	}
	waiting, ready, err := m.withoutSandbox(ctx, target)
	view.Parts, view.HasDir = ready, func(uid string) bool { return slices.Contains(waiting, uid) }
	// A pod that has run and ended meanwhile has no sandbox either, but it has no more errors.
	return slices.DeleteFunc(view.Find(), func(p Pod) bool { return p.Own || view.Now.Sub(p.Last) > longestRetry }), err
}
