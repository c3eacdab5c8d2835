package output

import (
	"context"
	"time"

	"nodegate/internal/gate"
)

// restsAfter is long enough for the Events and reports that follow a start or a hold.
const restsAfter = 15 * time.Second

// Trim calls trim once each time that the daemon has come to rest.
func Trim(trim func()) Output {
	var phase gate.Phase
	var due time.Time
	return func(_ context.Context, pass Pass) Result {
		if pass.Status.Phase != phase {
			phase, due = pass.Status.Phase, time.Now().Add(restsAfter)
		}
		if !due.IsZero() && !phase.Holding() && time.Now().After(due) {
			due = time.Time{}
			trim()
		}
		return Result{}
	}
}
