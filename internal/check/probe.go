package check

import (
	"time"

	"nodegate/internal/clock"
)

// Probe is one sample of a server, as the history and the metrics need it.
type Probe struct {
	Name Name
	At   clock.Instant
	Took time.Duration
	// Change is set if the probe passed, but something had changed. Restart is the cause, if the probe broke a window.
	Result, Change, Restart Check
}
