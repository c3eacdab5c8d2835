package stuck

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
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
		w := watch{Monitor: m, Target: target}
		for clock.Sleep(ctx, clock.Jitter(interval)) {
			if found, err := w.look(ctx); err == nil && found != m.Check() { // the runtime has a check of its own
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

// watch is what the monitor remembers from one look to the next.
type watch struct {
	*Monitor
	Target
	// waiting has the pods without a sandbox, by UID.
	waiting map[string]*waitingPod
	// readAt is when the journal was last read. The pause until the next reading doubles while no pod fails.
	readAt time.Time
	pause  time.Duration
}

type waitingPod struct {
	// errors are the latest few, oldest first.
	errors []unit.Line
	// own outlasts the other pod whose start has shown it.
	own bool
}

func (w *watch) look(ctx context.Context) (found check.Check, err error) {
	view := View{Now: time.Now(), HasDir: func(string) bool { return true }}
	if view.Parts, err = w.listWaiting(ctx); err != nil || len(w.waiting) == 0 || time.Since(w.readAt) < w.pause {
		return found, err
	}
	if err := w.readJournal(ctx); err != nil {
		return found, err
	}
	for _, pod := range w.waiting {
		view.Log = append(view.Log, pod.errors...)
	}
	w.pause = min(2*w.pause+interval/2, longestPause)
	for _, p := range view.Find() {
		pod := w.waiting[p.UID]
		pod.own = (pod.own || p.Own) && !p.Common
		// A pod that has run and ended between two looks has no sandbox either, but its errors have stopped.
		if pod.own || p.Step > Sandbox || (p.Errors >= keepsFailing && view.Now.Sub(p.Last) > p.Last.Sub(p.Since)+interval) {
			continue
		}
		w.pause = 0
		if p.Errors >= keepsFailing && !found.Applies() {
			found = check.Fail(check.SandboxFailing, "%s", p.Describe(new(redact.Redactor).Quote)).
				Advise("Run `nodegate doctor` on the host, which may know a remedy. Otherwise fix what the error names; kubelet keeps trying.")
		}
	}
	return found, nil
}

// listWaiting brings waiting up to date, and returns the sandboxes of the other pods.
func (w *watch) listWaiting(ctx context.Context) (ready []Part, err error) {
	dirs, _ := os.ReadDir(w.root.Path(w.PodsDir)) // kubelet makes it at its first start
	var sandboxes []cni.Sandbox
	if len(dirs) > 0 {
		anyWaits := len(w.waiting) > 0
		sandboxes, err = w.pods.Sandboxes(ctx, w.root.Path(w.Socket), func(s cni.Sandbox) bool { return anyWaits && s.Created.After(w.readAt.Add(-interval)) })
	}
	if err != nil {
		return nil, err
	}
	waiting := map[string]*waitingPod{}
	for _, dir := range dirs {
		waiting[dir.Name()] = w.waiting[dir.Name()]
	}
	for _, s := range sandboxes {
		delete(waiting, s.UID)
		ready = append(ready, Part{PodUID: s.UID, Created: s.Created, Running: true, HasAddress: len(s.Addresses) > 0})
	}
	for uid, pod := range waiting {
		if pod == nil {
			waiting[uid], w.pause = &waitingPod{}, 0
		}
	}
	w.waiting = waiting
	return ready, nil
}

// readJournal adds the errors since the last reading. It does its own search, since Bottlerocket's journalctl has no --grep.
func (w *watch) readJournal(ctx context.Context) error {
	const lines = "--lines=1000" // this bounds the memory, and still has each of a full node's pods once
	began, since := time.Now(), min(time.Since(w.readAt), RetryWithin)+time.Second
	entries, err := w.journal.Entries(ctx, "--unit="+unit.Kubelet, fmt.Sprintf("--since=-%.0fs", since.Seconds()), lines)
	if err != nil {
		return err
	}
	w.readAt = began
	for _, entry := range entries {
		if !strings.Contains(entry.Text, SyncFailed) || !strings.Contains(entry.Text, "PodSandboxError") {
			continue
		}
		l := unit.ParseLine(entry)
		if pod := w.waiting[l.PodUID]; pod != nil && !slices.ContainsFunc(pod.errors, func(old unit.Line) bool { return !old.Time.Before(l.Time) }) {
			pod.errors = append(pod.errors[max(0, len(pod.errors)+1-keepsFailing):], l)
		}
	}
	return nil
}
