package agent

import (
	"context"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

// RunDaemon returns when ctx ends, or with an error when the host can no longer be read from this process.
// more are outputs besides those that every daemon has.
func RunDaemon(ctx context.Context, o Options, more ...Output) error {
	l := newLoop(ctx, o)
	defer l.store.DaemonFile().Remove()
	l.store.UpdateHistory((*telemetry.History).DropPasswords) // the history's own output reports a file that cannot be written
	outputs := []Output{
		writeNode(telemetry.Status.ForConditions), // first, for its head start
		l.writeLatch, l.writeTrial, l.events(), unlessObserving(l.recordNodeID),
		l.history(""), showLive(l.store.DaemonFile()), keepMarkers, l.removeAbandonedTrials,
	}
	l.monitors = append(l.monitors, readyMonitor())
	if o.AskUnit != nil {
		l.monitors = append(l.monitors, l.exitMonitor())
	}
	if o.Journal != nil {
		l.monitors = append(l.monitors, l.sandboxMonitor())
	}
	if o.HostAgent != nil {
		l.watchByoHost()
		outputs = append(outputs, l.byoHostOutputs()...)
	} else {
		l.management = func() byoh.State { return byoh.State{} }
	}
	enforce := &enforcer{loop: l}
	decide := func(ctx context.Context, pass *Pass) bool {
		decided := enforce.decide(ctx, pass)
		if decided {
			observeHolds(l.store, pass)
		}
		return decided
	}
	last, _ := l.run(ctx, decide, func(pass Pass) bool { return pass.host.Lost != nil }, append(outputs, more...)...)
	return last.host.Lost
}

// observeHolds decides once more, as if enforcing, with a state of its own and nothing to act on the decision.
// Outside observe mode, it forgets that state.
func observeHolds(store *state.Store, pass *Pass) {
	if !pass.seen.Policy.Observe && !store.Observed().State.Holding() {
		return
	}
	pass.faults = append(pass.faults, store.UpdateObserved(func(before gate.Observed) gate.Observed {
		if !pass.seen.Policy.Observe {
			return gate.Observed{Start: before.Start, State: gate.State{Totals: before.State.Totals}}
		}
		next, decision := gate.Observe(before, store.ObservedStart(), pass.seen.Input)
		pass.wouldDecide, pass.Observed = &decision, decision.Ended
		return next
	}))
}

// runWithoutDaemon does the daemon's part of a hold until done, and returns the last pass.
// It writes no check's condition, since nothing would keep such a condition true.
func runWithoutDaemon(ctx context.Context, o Options, store *state.Store, done func(Pass) bool) Pass {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := newLoop(ctx, o)
	l.store = store
	noChecks := func(telemetry.Status) check.Set { return nil }
	last, _ := l.run(ctx, (&enforcer{loop: l, ignoresLock: true}).decide, done,
		writeNode(noChecks), l.writeLatch, l.writeTrial, l.removeAbandonedTrials, l.events(), l.history(""), Log(o, clock.Never))
	return last
}
