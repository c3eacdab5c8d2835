package output

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni/latch"
	"nodegate/internal/gate"
)

const latchRetry = 2 * time.Second

// Latch removes or renews the latch. Placing it is a part of kubelet's start.
func Latch(in func(cniDir string) latch.Latch) Output {
	var failed Result
	var failedAt time.Time
	return func(ctx context.Context, pass Pass) Result {
		switch l := in(pass.CNIDir); {
		case pass.Decision.Latch == gate.RenewLatch:
			_ = l.Renew(ctx) // the latch check reports one that has lapsed
		case pass.Decision.Latch != gate.RemoveLatch || l.Status().State == gate.NoLatch:
		case time.Since(failedAt) < latchRetry:
			return failed
		default:
			err := l.Remove(ctx)
			if err == nil {
				return Result{Wake: true}
			}
			failedAt = time.Now()
			failed = Result{Fault: check.Fail(check.LatchNotRemoved, "%s keeps this Node NotReady: %v", l.Status().Path, err), RetryIn: latchRetry}
			return failed
		}
		return Result{}
	}
}
