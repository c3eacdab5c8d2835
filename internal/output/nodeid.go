package output

import (
	"context"

	"nodegate/internal/check"
	"nodegate/internal/providerid"
)

// NodeID records the ID of a Node that joined without the agent, so that the Node keeps it if it is ever deleted.
func NodeID(owner *providerid.Owner) Output {
	return func(context.Context, Pass) Result {
		if err := owner.RecordFromNode(); err != nil {
			return Result{Fault: check.Fail(check.IDRecordFailed, "%v", err)}
		}
		return Result{}
	}
}
