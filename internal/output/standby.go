package output

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// standbyDelay keeps the standby's start from competing with the write that has to beat kubelet.
const standbyDelay = 200 * time.Millisecond

// Standby calls start each time that the Node gets the agent's condition.
func Standby(start func(context.Context) error) Output {
	var started bool
	return func(ctx context.Context, pass Pass) Result {
		if started = started && pass.Decision.State.ConditionSet; started || !pass.Decision.State.ConditionSet || !clock.Sleep(ctx, standbyDelay) {
			return Result{}
		}
		if err := start(ctx); err != nil {
			clock.Sleep(ctx, 10*time.Second)
			return Result{Fault: check.Warn(check.StandbyDown, "if the daemon stops, nothing will end this hold: %v", err)}
		}
		started = true
		return Result{}
	}
}
