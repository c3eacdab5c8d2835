package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni/trial"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/providerid"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

// loop reads the host, asks the monitors, decides, and hands the result to the outputs. It never waits for the network.
// An entry point may change any of its parts before it runs it.
type loop struct {
	o     Options
	store *state.Store
	wake  worker.Signal

	monitors  []monitor
	probeMode func(target) health.Mode
	// management is what is known of the ByoHost.
	management func() byoh.State
	// The entry points and the outputs use the endpoint's monitor, the ID's owner and the trial too.
	endpoint *health.Monitor
	id       *providerid.Owner
	trial    *trial.Trial

	// joiningSince is the uptime at which the host was first seen in its present join; zero outside one.
	joiningSince time.Duration
	// probes have ended since the last pass.
	probes []check.Probe
}

// Pass is the result of one pass of the loop, with the changes since an output last ran.
type Pass struct {
	*findings
	telemetry.Changes
}

func newPass(r reading) Pass { return Pass{findings: &findings{reading: r}} }

// findings are too large to be copied to each output's stack. Outputs share them, and must not change them.
type findings struct {
	Status telemetry.Status

	reading
	seen     observation
	decision gate.Decision
	// wouldDecide is what would have been decided; nil except in a daemon in observe mode.
	wouldDecide *gate.Decision
	// faults are the agent's own, which the status shows and the gate does not read.
	faults []check.Check
	// hostChanged says that acting on the decision has made the reading out of date.
	hostChanged bool
}

// decideFunc fills in a pass that has only its reading. It reports false if the host has to be read again first.
type decideFunc func(context.Context, *Pass) bool

// run returns the first pass for which done is true, or the last pass when ctx ends.
func (l *loop) run(ctx context.Context, decide decideFunc, done func(Pass) bool, chosen ...Output) (last Pass, err error) {
	outputs := startOutputs(ctx, l.wake, chosen)
	defer outputs.stop()
	files := l.o.NewWatcher()
	defer files.Close()

	r, stale := reading{config: config.Default()}, true
	last = newPass(r)
	for ctx.Err() == nil {
		claimed := l.management().Endpoint
		if stale || claimed != r.claimedEndpoint || l.o.Clock().Up-r.at >= r.lifetime(l.store.State()) {
			// The state comes first. If another process changes it after this, the store notices, and the host is read again.
			l.store.Load()
			r = l.readAgain(ctx, r, claimed)
			files.Watch(l.watched(r))
		}
		t := l.newTarget(r)
		for _, m := range l.monitors {
			m.retarget(ctx, t)
		}
		pass := newPass(r)
		decided := decide(ctx, &pass)
		if decided {
			pass.Probes, pass.Ended, l.probes = l.probes, pass.decision.Ended, nil
			pass.Status = newStatus(pass, outputs.faults())
			outputs.apply(pass)
			last = pass
		}
		if decided && done(pass) {
			return last, nil
		}
		longest := min(cmp.Or(pass.decision.Remaining, clock.Never), state.Heartbeat, r.lifetime(l.store.State()))
		stale = !decided || pass.hostChanged || l.sleep(ctx, longest, files.Changed())
	}
	return last, context.Cause(ctx)
}

// observe gathers what the monitors know now.
func (l *loop) observe(r reading) observation {
	h := r.host
	seen := observation{management: l.management(), markers: slices.Concat(r.markers, h.Markers), evidence: map[check.Name]health.Evidence{}}
	seen.Input = gate.Input{Host: h.Host, Now: l.o.Clock(), Policy: r.policy()}
	seen.add(cmp.Or(r.noByoHost, seen.management.Check), r.configCheck, h.Kubelet)
	for _, m := range l.monitors {
		m.report(r, &seen)
	}
	seen.Checks = seen.Checks.For(seen.platform(h), h.NodeName)
	l.probes = append(l.probes, seen.probes...)
	return seen
}

// modeSettles is longer than an editor takes to write a file, which is empty meanwhile.
const modeSettles = 200 * time.Millisecond

// readAgain looks twice at a change of hold.mode, since what follows from such a change cannot be undone.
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
		paths = append(paths, config.DropInDir(l.o.ConfigPath), l.o.JoinConfigPath, l.store.JoinConfigFile())
	}
	for _, path := range slices.Concat(r.host.Watch, l.o.HostAgent.Kubeconfigs(r.config.ClusterAPI)) {
		paths = append(paths, l.o.Root.Path(path))
	}
	return paths
}
