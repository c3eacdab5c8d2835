package clock

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Never is a delay that does not end.
const Never = time.Duration(math.MaxInt64)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// jitter adds up to half of a delay, so that a fleet that failed together does not retry together.
const jitter = 0.5

// Jitter is d with the agent's usual jitter.
func Jitter(d time.Duration) time.Duration { return wait.Jitter(d, jitter) }

// Backoff grows from first to longest, with the agent's usual jitter.
func Backoff(first, longest time.Duration, factor float64) wait.Backoff {
	return wait.Backoff{Duration: first, Cap: longest, Factor: factor, Jitter: jitter, Steps: math.MaxInt}
}
