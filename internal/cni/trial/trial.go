package trial

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/unit"
	"nodegate/internal/worker"
)

// Target is one attempt. Values are comparable.
type Target struct {
	// Join, Boot and Snapshot, which is of the CNI configs, name the pod. A change to any of them calls for a new pod.
	Join, Boot, Snapshot string
	Socket, Image        string
	Network              cni.NetworkInUse
	NodeName             string
	// PodCIDRs are the Node's, with spaces between them.
	PodCIDRs string
	// Over says that the hold has ended. Only Join and Socket are set then.
	Over bool
}

// pod is the name in the manifest. kubelet starts a pod only once an earlier pod of the same name is gone,
// which a broken plugin can keep from happening, so each attempt has a name of its own.
func (t Target) pod() string {
	return fmt.Sprintf("%s%.3x", PodPrefix, sha256.Sum256(fmt.Append(nil, t.Join, t.Boot, t.Snapshot, t.Image)))
}

// mirror is the name that kubelet gives the pod.
func (t Target) mirror() string { return t.pod() + "-" + t.NodeName }

// Host is what the trial needs of the host and the cluster.
type Host struct {
	Root hostfs.Root
	Pods cni.Pods
	// Journal and Run are nil where the host is out of sight.
	Journal unit.JournalFunc
	Run     RunFunc
	// HasPod asks the apiserver.
	HasPod func(ctx context.Context, namespace, name string) (bool, error)
}

// Trial has the monitor of the trial's pod, and the writer of its manifest.
type Trial struct {
	host   Host
	worker *worker.Worker[Target, check.Check]
}

// New returns a trial that sends wake after each change.
func New(host Host, wake worker.Signal) *Trial {
	return &Trial{host: host, worker: worker.New[Target, check.Check](wake)}
}

func (t *Trial) manifest(dir string) manifest { return t.host.manifest(dir, File) }

// Placed reports whether the manifest is in kubelet's directory of static pods.
func (t *Trial) Placed(dir string) bool { return t.manifest(dir).exists() }

// SetTarget stops the monitor if the target is zero. dir is kubelet's directory of static pods, and empty if it has none.
func (t *Trial) SetTarget(ctx context.Context, target Target, dir string) {
	reset := func(old Target, c *check.Check) {
		switch {
		case target.Join == "" || (target.Over && (old.Join != target.Join || c.Reason.Pending())):
			*c = check.Check{}
		case !target.Over:
			*c = check.Unknown(check.Trial, "it has not begun yet")
		case c.Faulty():
			*c = check.Warn(c.Reason, "no pod has started well since the hold: %s", c.Message)
		}
	}
	t.worker.SetTarget(ctx, target, reset, func(ctx context.Context, trigger worker.Signal) {
		if !target.Over {
			t.follow(ctx, &attempt{Host: t.host, Target: target, manifest: t.manifest(dir)}, trigger)
		} else if t.Check().Reason == check.TrialFailing {
			t.awaitAnyPod(ctx, target.Socket)
		}
	})
}

// Check is the zero value unless this process has followed a trial since the join.
func (t *Trial) Check() check.Check {
	_, c := t.worker.Latest()
	return c
}

// follow polls until the trial passes or ends in a warning.
func (t *Trial) follow(ctx context.Context, a *attempt, trigger worker.Signal) {
	for ctx.Err() == nil {
		result, next := a.look(ctx)
		if result != t.Check() {
			t.worker.Update(ctx, func(c *check.Check) {
				if !c.OK { // otherwise the manifest could not be written
					*c = result
				}
			})
		}
		if t.Check().OK {
			return
		}
		select {
		case <-trigger:
		case <-time.After(next):
		case <-ctx.Done():
		}
	}
}

// awaitAnyPod takes the warning back that a failed trial has left, once a new pod has an address.
func (t *Trial) awaitAnyPod(ctx context.Context, socket string) {
	ended := time.Now()
	for clock.Sleep(ctx, clock.Jitter(30*time.Second)) {
		sandboxes, _ := t.host.Pods.Sandboxes(ctx, t.host.Root.Path(socket), func(s cni.Sandbox) bool { return s.Created.After(ended) })
		for _, s := range sandboxes {
			if len(s.Addresses) > 0 {
				t.worker.Update(ctx, func(c *check.Check) { *c = started(s) })
				return
			}
		}
	}
}

// Write places or removes the manifest. A manifest that cannot be placed is a warning, and holds nothing.
func (t *Trial) Write(ctx context.Context, dir string, action gate.TrialAction) worker.OutputResult {
	target, _ := t.worker.Latest()
	m := t.manifest(dir)
	switch {
	case action == gate.RemoveTrial && m.exists():
		if err := m.remove(ctx); err != nil {
			return worker.OutputResult{Fault: check.Fail(check.TrialNotRemoved, "the trial's pod stays: %v", err), Pause: 2 * time.Second}
		}
	case action == gate.PlaceTrial && dir != "" && target.Socket != "" && !target.Over && !m.names(target.pod()):
		if err := m.write(ctx, target.pod(), t.host.image(ctx, target)); err != nil && ctx.Err() == nil {
			t.worker.UpdateFor(target, func(c *check.Check) { *c = check.Warn(check.TrialNotMade, "no trial pod could be started: %v", err) })
		}
		t.worker.Trigger()
	default:
		return worker.OutputResult{}
	}
	return worker.OutputResult{Wake: true}
}

// Snapshot is that of the CNI configs which Check is about.
func (t *Trial) Snapshot() string {
	target, _ := t.worker.Latest()
	return target.Snapshot
}
