package check

import (
	"time"

	"nodegate/internal/clock"
)

// Probe is one sample of a server, as the history and the metrics need it.
type Probe struct {
	Name   Name          `json:"name"`
	At     clock.Instant `json:"at"`
	Took   time.Duration `json:"took"`
	Result Check         `json:"result"`
	// Change is set if the probe passed, but something had changed. Restart is the cause, if the probe broke a window.
	Change  Check `json:"change,omitzero"`
	Restart Check `json:"restart,omitzero"`
}
