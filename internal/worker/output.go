package worker

import (
	"time"

	"nodegate/internal/check"
)

// OutputResult is what an output has to say after a pass. The output's runner does all the waiting.
type OutputResult struct {
	// Fault is shown in the status until the output's next result.
	Fault check.Check
	// Err makes the runner back off, and then try again. Urgent keeps the back-off short, because a hold is waiting.
	Err    error
	Urgent bool
	// Pause is the least time until the output's next run, which then comes even without a new pass.
	Pause time.Duration
	// RetryIn is the longest time until the output's next run.
	RetryIn time.Duration
	// Wake asks for a new pass, because the output has changed something that the loop or another output reads.
	Wake bool
}
