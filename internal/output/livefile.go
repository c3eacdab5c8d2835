package output

import (
	"context"
	"os"

	"nodegate/internal/check"
	"nodegate/internal/state"
)

// LiveFile shows the status to `nodegate status`, and the window to `wait`.
func LiveFile(file state.LiveFile) Output {
	return func(_ context.Context, pass Pass) Result {
		if err := file.Write(state.Live{PID: os.Getpid(), Updated: pass.Now, Status: pass.Status, Window: pass.Window, ClaimedEndpoint: pass.Management.Endpoint}); err != nil {
			return Result{Fault: check.Warn(check.StateUnavailable, "%v", err)}
		}
		return Result{}
	}
}
