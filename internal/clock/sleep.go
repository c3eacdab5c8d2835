package clock

import (
	"context"
	"math/rand/v2"
	"time"
)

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

// Jitter is between d and half as much again, so that a fleet that failed together does not retry together.
func Jitter(d time.Duration) time.Duration { return d + rand.N(d/2+1) }
