package agent

import (
	"context"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/output"
)

// standbyPoll is above the time that systemd takes to restart the daemon, so a restart rarely wakes the standby.
const standbyPoll = 3 * time.Second

// Standby returns once the Node no longer has the agent's condition. Until then it does the daemon's part whenever
// the daemon is stopped, masked or frozen, so that the hold still ends when CNI works, or at its deadline.
func Standby(ctx context.Context, o Options) {
	store := o.Store()
	daemonRuns := func() bool {
		_, running := store.DaemonFile().Read(o.Clock())
		return running
	}
	for clock.Sleep(ctx, standbyPoll) && store.Load().ConditionSet {
		if !daemonRuns() {
			o.Log.Warn("the daemon is not running, so the standby sees the scheduling hold to its end")
			runWithoutDaemon(ctx, o, store, func(pass output.Pass) bool { return !pass.Decision.State.ConditionSet || daemonRuns() })
		}
	}
}
