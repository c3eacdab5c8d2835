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
	// finishedPods is how often the journal is read for pods that had no errors the last time, such as a Job's that has ended.
	finishedPods = 5 * time.Minute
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
		var quiet []string // the pods that had no errors at readAt
		var readAt time.Time
		for clock.Sleep(ctx, clock.Jitter(interval)) {
			waiting, _, err := m.withoutSandbox(ctx, target)
			isNew := func(uid string) bool { return !slices.Contains(quiet, uid) || time.Since(readAt) > finishedPods }
			var found check.Check
			if err == nil && slices.ContainsFunc(waiting, isNew) {
				found, quiet, err = m.look(ctx, target)
				readAt = time.Now()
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

// look also returns the pods without a sandbox that are not on the way to being reported.
func (m *Monitor) look(ctx context.Context, target Target) (found check.Check, quiet []string, err error) {
	// The limit bounds the memory, and still has each of a full node's pods often enough.
	entries, err := m.journal.Entries(ctx, "--unit="+unit.Kubelet, fmt.Sprintf("--since=-%.0fs", RetryWithin.Seconds()),
		"--grep="+SyncFailed+".*PodSandboxError", "--lines=800")
	if err != nil {
		return found, nil, err
	}
	view := View{Now: time.Now()}
	for _, entry := range entries {
		view.Log = append(view.Log, unit.ParseLine(entry))
	}
	waiting, ready, err := m.withoutSandbox(ctx, target)
	view.Parts, view.HasDir = ready, func(uid string) bool { return slices.Contains(waiting, uid) }
	quiet = slices.Clone(waiting)
	for _, p := range view.Find() {
		if p.Own || view.Now.Sub(p.Last) > interval { // a pod that has run and ended meanwhile has no more errors
			continue
		}
		quiet = slices.DeleteFunc(quiet, func(uid string) bool { return uid == p.UID })
		if p.Errors >= keepsFailing && !found.Applies() {
			found = check.Fail(check.SandboxFailing, "%s", p.Describe(new(redact.Redactor).Quote))
		}
	}
	return found, quiet, err
}
