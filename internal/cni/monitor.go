package cni

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/worker"
)

const (
	// After a change the runtime needs a moment to load the config, so the first retries are quick.
	firstRetry = 10 * time.Millisecond
	heldRetry  = time.Second
	idleRetry  = 30 * time.Second
)

// Monitor verifies the runtime and CNI again whenever their files change.
type Monitor struct {
	ask        AskFunc
	worker     *worker.Worker[Target, Report]
	holdActive atomic.Bool
	// verified makes the watcher look at the directories again, since the runtime may have named others.
	verified worker.Signal
}

// NewMonitor returns a monitor that sends wake after each change. It closes files when ctx ends.
func NewMonitor(ctx context.Context, ask AskFunc, files *hostfs.Watcher, wake worker.Signal) *Monitor {
	m := &Monitor{ask: ask, worker: worker.New[Target, Report](wake), verified: worker.NewSignal()}
	go m.watchFiles(ctx, files, wake)
	return m
}

// SetTarget stops the monitor if the target is zero. While a hold is active, it looks more often.
func (m *Monitor) SetTarget(ctx context.Context, target Target, holdActive bool) {
	// StaleBefore is worked out from two clocks that drift a little, which is no reason to start again.
	if old, _ := m.worker.Latest(); target.StaleBefore.Sub(old.StaleBefore).Abs() < time.Second {
		target.StaleBefore = old.StaleBefore
	}
	if wasActive := m.holdActive.Swap(holdActive); holdActive && !wasActive {
		m.worker.Trigger()
	}
	reset := func(_ Target, r *Report) { *r = Report{ConfDir: r.ConfDir} }
	m.worker.SetTarget(ctx, target, reset, func(ctx context.Context, trigger worker.Signal) { m.run(ctx, target, trigger) })
}

func (m *Monitor) run(ctx context.Context, target Target, trigger worker.Signal) {
	verifier := NewVerifier(target, m.ask)
	quick := wait.Backoff{Duration: firstRetry, Factor: 1.5, Cap: idleRetry, Steps: 100}
	retry := quick
	var last check.Reason
	for ctx.Err() == nil {
		report := verifier.Verify(ctx)
		m.worker.Update(ctx, func(r *Report) { *r = report })
		m.verified.Send()
		if report.CNI.Reason != last {
			retry, last = quick, report.CNI.Reason
		}
		delay, awaited := retry.Step(), report
		switch held := m.holdActive.Load(); {
		case held && report.CNI.OK:
			delay = heldRetry
		case held:
			delay = min(delay, heldRetry)
		case report.CNI.OK:
			delay = clock.Jitter(idleRetry)
		default:
			awaited = Report{} // nothing is waiting, so the CNI daemon's socket is not polled
		}
		if awaited.Await(ctx, delay, trigger) {
			retry = quick
		}
	}
}

func (m *Monitor) watchFiles(ctx context.Context, files *hostfs.Watcher, wake worker.Signal) {
	defer files.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-files.Changed():
			m.worker.Trigger()
			wake.Send()
		case <-m.verified:
		}
		var paths []string
		if target, r := m.worker.Latest(); r.Runtime.Applies() {
			for _, dir := range append([]string{r.ConfDir}, r.BinDirs...) {
				paths = append(paths, target.Root.Path(dir))
			}
		}
		files.Watch(paths)
	}
}

// Report is the latest verification; zero while the monitor is stopped.
// During a hold, a config that has changed since then counts as present and unverified at once.
func (m *Monitor) Report() Report {
	target, r := m.worker.Latest()
	if target.Socket == "" {
		return Report{}
	}
	verified := r.Snapshot
	r.ConfDir = cmp.Or(target.Config.ConfDir, r.ConfDir, DefaultConfDir)
	if m.holdActive.Load() {
		r.Snapshot = Snapshot(target.Root, r.ConfDir)
	}
	switch {
	case !r.Runtime.Applies():
		r.Runtime, r.CNI = check.Unknown(check.Runtime, "it has not answered yet"), check.Unknown(check.CNI, "it has not been verified yet")
	case r.Snapshot != verified:
		r.CNI = check.Unknown(check.CNI, "the config has just changed")
		m.worker.Trigger()
	}
	return r
}

// afterBoot is how long a file's age is compared with the boot. The boot's time is worked out from the uptime,
// which leaves out a virtual machine's pauses, so later on it would make a working CNI's files look old.
const afterBoot = 30 * time.Minute

// Times gives a Target its StaleBefore and JoinedAt.
func Times(c config.CNI, s gate.State, now clock.Instant) (staleBefore, joinedAt time.Time) {
	switch {
	case now.Up > afterBoot && (!s.Scheduling.Active || s.Scheduling.Trigger == gate.ByBreak) && s.Began.Boot != now.Boot:
		return time.Time{}, time.Time{}
	case s.Boot.Boot != now.Boot:
		return now.At(0).Wall, time.Time{}
	case c.Source == config.SourceHost: // such a CNI's daemon starts with the host, not with the join
		return s.Boot.Earliest(now), time.Time{}
	}
	return s.StaleBefore(now), s.Began.Wall
}
