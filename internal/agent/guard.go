package agent

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// guardPoll is above the time that systemd takes to restart the daemon, so a restart rarely makes the guard act.
const guardPoll = 3 * time.Second

// Guard returns nil once nothing is held. Until then it does the daemon's part whenever the daemon is
// stopped, masked or frozen, so that the scheduling hold still ends when CNI works, or at its deadline.
func Guard(ctx context.Context, o Options) error {
	store := o.Store()
	daemonRuns := func() bool {
		_, running := store.DaemonFile().Read(o.Clock())
		return running
	}
	// Where the state has been lost, only the Node itself shows whether it is held.
	over := func(pass Pass) bool {
		noNode := pass.host.Situation == gate.Unconfigured || pass.Status.Check(check.Node).Warning
		return !pass.decision.Phase.Holding() && !pass.decision.State.Holding() && (pass.seen.node.Known || noNode)
	}
	for clock.Sleep(ctx, guardPoll) {
		if s := store.Load(); !s.Holding() && !s.Boot.IsZero() {
			return nil
		}
		if daemonRuns() {
			continue
		}
		o.Log.Warn("the daemon is not running, so the guard sees any hold to its end")
		if over(runWithoutDaemon(ctx, o, store, func(pass Pass) bool { return over(pass) || daemonRuns() })) {
			return nil
		}
	}
	return context.Cause(ctx)
}
