package agent

import (
	"context"
	"slices"

	"nodegate/internal/clock"
	"nodegate/internal/output"
	"nodegate/internal/state"
)

// RunDaemon returns when ctx ends. more are outputs besides those that every daemon has.
func RunDaemon(ctx context.Context, o Options, more ...output.Output) {
	o.isDaemon = true
	l := newLoop(ctx, o, measureWindows)
	defer l.store.DaemonFile().Remove()
	repeat := clock.Never
	if o.Console {
		repeat = reminder
	}
	outputs := slices.Concat([]output.Output{
		output.Conditions(), // first, for its head start
		output.Latch(o.latch),
		output.Events(l.store).UnlessObserving(),
		output.NodeID(l.monitors.identity).UnlessObserving(),
		output.History(l.store),
		output.LiveFile(l.store.DaemonFile()),
		output.Log(o.Log, repeat),
	}, managementOutputs(o, l.store), more)
	never := func(reading, output.Pass) bool { return false }
	_, _, _ = l.run(ctx, (&enforcer{loop: l}).decide, never, outputs...)
}

// runWithoutDaemon does the daemon's part of a hold until done, and returns the last pass.
func runWithoutDaemon(ctx context.Context, o Options, store *state.Store, done func(output.Pass) bool) output.Pass {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := newLoop(ctx, o, measureWindows)
	l.store = store
	_, last, _ := l.run(ctx, (&enforcer{loop: l, replacesDaemon: true}).decide, func(_ reading, pass output.Pass) bool { return done(pass) },
		output.Conditions(), output.Latch(o.latch), output.Events(store).UnlessObserving(), output.History(store), output.Log(o.Log, clock.Never))
	return last
}
