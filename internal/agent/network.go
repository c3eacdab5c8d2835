package agent

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
)

// networkView is what is known of the runtime and CNI.
type networkView struct {
	task   task[cni.Target]
	report cni.Report
}

const (
	// After a change the runtime needs a moment to load the config, so the first retries are quick.
	firstCNIRetry = 10 * time.Millisecond
	heldCNIRetry  = time.Second
	idleCNIRetry  = 30 * time.Second
)

func (l *loop) followNetwork(ctx context.Context) {
	var target cni.Target
	old := l.network.task.key
	if h := l.host; h.Runtime != "" && (h.Situation.Joining() || h.Situation == gate.Joined) {
		target = cni.Target{Root: l.Root, Chroot: l.Chroot, Socket: h.Runtime, Config: l.config.CNI, PodCIDRs: l.node.podCIDRs}
		target.Fresh, target.Joined = l.freshness()
		if target.Fresh.Sub(old.Fresh).Abs() < time.Second {
			target.Fresh = old.Fresh // two readings of one moment
		}
	}
	changed := l.network.task.follow(ctx, l.updates, target, func(ctx context.Context, o observer) { l.verify(ctx, o, target) })
	if old.PodCIDRs = target.PodCIDRs; changed && old != target {
		l.network.report = cni.Report{ConfDir: l.network.report.ConfDir}
	}
}

func (l *loop) freshness() (fresh, joined time.Time) {
	now, state := l.Clock(), l.files.state.value
	switch {
	case state.Boot.Boot != now.Boot:
		return now.At(0).Wall, joined
	case l.config.CNI.Source == config.SourceHost: // its daemon starts with the host, not with the join
		return state.Boot.Earliest(now), joined
	}
	return state.Fresh(now), state.Began.Wall
}

func (l *loop) verify(ctx context.Context, o observer, target cni.Target) {
	verifier := cni.NewVerifier(target, l.AskRuntime)
	var last check.Reason
	for retry := firstCNIRetry; ctx.Err() == nil; retry = min(retry*3/2, idleCNIRetry) {
		report := verifier.Verify(ctx)
		o.report(func() { l.network.report = report })
		if report.CNI.Reason != last {
			retry, last = firstCNIRetry, report.CNI.Reason
		}
		rest, awaited := retry, report
		switch {
		case l.urgent.Load() && report.CNI.OK:
			rest = heldCNIRetry
		case l.urgent.Load():
			rest = min(retry, heldCNIRetry)
		case report.CNI.OK:
			rest = clock.Jitter(idleCNIRetry)
		default:
			awaited = cni.Report{} // nothing is waiting, so the daemon's socket is not polled
		}
		if awaited.Await(ctx, rest, o.poked) {
			retry = firstCNIRetry
		}
	}
}

// networkChecks returns the latest findings, and whether there is a config. While a hold is armed,
// a config that has changed since it was verified counts as unverified at once.
func (l *loop) networkChecks() (runtime, network check.Check, configured bool) {
	if !l.network.task.running() {
		return l.host.NoRuntime, check.Check{}, false
	}
	r := l.network.report
	snapshot := r.Snapshot
	if l.urgent.Load() {
		snapshot = cni.Snapshot(l.Root, l.confDir())
	}
	switch {
	case !r.Runtime.Applies():
		r.Runtime, r.CNI = check.Unknown(check.Runtime, "it has not answered yet"), check.Unknown(check.CNI, "it has not been verified yet")
	case snapshot != r.Snapshot:
		r.CNI = check.Unknown(check.CNI, "the config has just changed")
		l.network.task.poke()
	}
	return r.Runtime, r.CNI, snapshot != ""
}

func (l *loop) confDir() string {
	return cmp.Or(l.config.CNI.ConfDir, l.network.report.ConfDir, cni.DefaultConfDir)
}

func (v *networkView) watched(root hostfs.Root) []string {
	var paths []string
	if v.report.Runtime.Applies() {
		for _, dir := range append([]string{v.report.ConfDir}, v.report.BinDirs...) {
			paths = append(paths, root.Path(dir))
		}
	}
	return paths
}

// moveLeftovers runs before a joining kubelet starts, when no DaemonSet can have written a config yet.
// The runtime has to have said that no pod is using the config.
func (l *loop) moveLeftovers() {
	if r := l.network.report; !l.config.CNI.MoveLeftovers || !r.Runtime.OK || r.InUse {
		return
	}
	moved, err := cni.MoveLeftovers(l.Root, l.confDir())
	for _, file := range moved {
		l.Log.Info("moved a leftover CNI config aside", zap.String("to", file))
		l.journal.note(check.Warn(check.CNIConfigOld, "a leftover config was renamed to %s", file), l.Clock())
	}
	if err != nil {
		l.Log.Warn("could not move a leftover CNI config aside; the scheduling hold still covers it", zap.Error(err))
	}
}
