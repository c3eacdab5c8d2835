package agent

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/output"
)

// standbyPoll is above the time that systemd takes to restart the daemon, so a restart rarely wakes the standby.
const standbyPoll = 3 * time.Second

// Standby returns once the scheduling hold is over. Until then it does the daemon's part whenever the daemon is
// stopped, masked or frozen, so that the hold still ends when CNI works, or at its deadline.
func Standby(ctx context.Context, o Options) {
	store := o.Store()
	daemonRuns := func() bool {
		_, running := store.DaemonFile().Read(o.Clock())
		return running
	}
	// The state may have been lost, so without the daemon only the Node itself shows that the hold is over.
	over := func(pass output.Pass) bool {
		return !pass.Decision.Phase.Holding() && !pass.Decision.State.Holding() && (pass.Node.Known || pass.Status.Situation == gate.Unconfigured || pass.Status.Check(check.Node).Warning)
	}
	for clock.Sleep(ctx, standbyPoll) {
		if daemonRuns() {
			if !store.Load().Holding() {
				return
			}
			continue
		}
		o.Log.Warn("the daemon is not running, so the standby sees the scheduling hold to its end")
		if over(runWithoutDaemon(ctx, o, store, func(pass output.Pass) bool { return over(pass) || daemonRuns() })) {
			return
		}
	}
}
