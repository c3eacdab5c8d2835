// Package clock tells time in a way that clock steps, suspends and restarts cannot confuse.
package clock

import "time"

// Instant is a moment that another process, or a later process, can still measure from.
type Instant struct {
	Boot string `json:"boot"`
	// Up is the time since boot, with suspends counted. Durations are measured with Up.
	Up time.Duration `json:"up"`
	// Wall is for people, and for comparison with file times.
	Wall time.Time `json:"wall"`
}

// Clock returns the present.
type Clock func() Instant

// IsZero reports whether the instant is unset.
func (i Instant) IsZero() bool { return i.Boot == "" }

// Sub is the time from earlier to i. Across a reboot only the wall clock is left to go by.
func (i Instant) Sub(earlier Instant) time.Duration {
	if i.Boot == earlier.Boot {
		return i.Up - earlier.Up
	}
	return max(0, i.Wall.Sub(earlier.Wall))
}

// At returns the instant in the same boot that has the given uptime.
func (i Instant) At(up time.Duration) Instant {
	return Instant{Boot: i.Boot, Up: up, Wall: i.Wall.Add(up - i.Up)}
}

// Earliest is the earliest wall time that an event after i can be stamped with,
// whichever way the wall clock has been stepped between i and now.
func (i Instant) Earliest(now Instant) time.Time {
	if stepped := now.At(i.Up).Wall; i.Boot == now.Boot && stepped.Before(i.Wall) {
		return stepped
	}
	return i.Wall
}
