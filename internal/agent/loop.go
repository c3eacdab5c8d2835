package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/output"
	"nodegate/internal/register"
	"nodegate/internal/state"
	"nodegate/internal/worker"
)

// loop reads the host, asks the monitors, decides, and hands the result to the outputs. It never waits for the network.
type loop struct {
	o        Options
	store    *state.Store
	monitors *monitors
	wake     worker.Signal
}

// step is one decision, with what it was based on.
type step struct {
	seen     observation
	decision gate.Decision
	// observed is what would have been decided; nil except in a daemon in observe mode.
	observed *gate.Decision
	changes  output.Changes
	// faults are the agent's own, which the status shows and the gate does not read.
	faults []check.Check
	// hostChanged says that acting on the decision has made the reading out of date.
	hostChanged bool
}

// decideFunc reports false if the host has to be read again first.
type decideFunc func(context.Context, reading) (step, bool)

// newLoop returns a loop whose monitors run until ctx ends.
func newLoop(ctx context.Context, o Options, probeMode func(register.Host) health.Mode) *loop {
	wake := worker.NewSignal()
	return &loop{o: o, store: o.Store(), monitors: newMonitors(ctx, o, probeMode, wake), wake: wake}
}

// run returns the first pass for which done is true, or the last one when ctx ends.
func (l *loop) run(ctx context.Context, decide decideFunc, done func(reading, output.Pass) bool, chosen ...output.Output) (reading, output.Pass, error) {
	outputs := output.Start(ctx, l.wake, chosen...)
	defer outputs.Stop()
	files := l.o.NewWatcher()
	defer files.Close()

	r, stale := reading{config: config.Default()}, true
	var pass output.Pass
	for ctx.Err() == nil {
		claimed := l.monitors.management().Endpoint
		if stale || claimed != r.claimedEndpoint || l.o.Clock().Up-r.at >= r.lifetime() {
			// The state comes first. If another process changes it after this, the store notices, and the host is read again.
			l.store.Load()
			r = l.readAgain(ctx, r, claimed)
			files.Watch(l.watched(r))
		}
		l.monitors.retarget(ctx, r, l.store.State(), l.store.Observed().State)
		s, decided := decide(ctx, r)
		if decided {
			pass = l.newPass(r, s, outputs.Faults())
			outputs.Apply(pass)
			if done(r, pass) {
				return r, pass, nil
			}
		}
		stale = !decided || s.hostChanged ||
			l.sleep(ctx, min(cmp.Or(s.decision.Remaining, clock.Never), state.Heartbeat, r.lifetime()), files.Changed())
	}
	return r, pass, context.Cause(ctx)
}

// modeSettles is longer than an editor takes to write a file, which is empty meanwhile.
const modeSettles = 200 * time.Millisecond

// readAgain looks twice at a change of hold.mode, since what follows from one cannot be undone.
func (l *loop) readAgain(ctx context.Context, last reading, claimed string) reading {
	r := read(ctx, l.o, last.config, claimed)
	if last.at != 0 && r.config.Observes() != last.config.Observes() && clock.Sleep(ctx, modeSettles) {
		r = read(ctx, l.o, last.config, claimed)
	}
	return r
}

func (l *loop) sleep(ctx context.Context, longest time.Duration, files <-chan struct{}) (filesChanged bool) {
	select {
	case <-files:
		return true
	case <-l.wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return false
}

func (l *loop) watched(r reading) []string {
	paths := append(l.store.Files(), l.o.ConfigPath)
	if l.o.JoinConfigPath != "" {
		paths = append(paths, config.DropInDir(l.o.ConfigPath), l.o.JoinConfigPath, string(state.JoinConfigIn(l.o.StateDir)))
	}
	onHost := r.host.Watch
	if l.monitors.byoHost != nil {
		onHost = slices.Concat(onHost, byoh.Kubeconfigs(r.config.ClusterAPI))
	}
	for _, path := range onHost {
		paths = append(paths, l.o.Root.Path(path))
	}
	return paths
}

func (l *loop) newPass(r reading, s step, outputFaults []check.Check) output.Pass {
	pass := output.Pass{
		Now: s.seen.Now, Config: r.config, Decision: s.decision, Node: s.seen.node, Management: s.seen.management, Window: s.seen.endpoint.Window,
		Status: newStatus(r, s, outputFaults), Changes: s.changes, CNIDir: s.seen.cni.ConfDir,
	}
	pass.Probes = slices.Concat(l.monitors.endpoint.TakeProbes(), l.monitors.etcd.TakeProbes())
	for _, probed := range check.NewSet(s.seen.endpoint.Check, s.seen.etcd.Check) {
		pass.Probing = append(pass.Probing, probed.Name)
	}
	return pass
}
