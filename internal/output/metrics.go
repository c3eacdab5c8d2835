package output

import (
	"context"

	"nodegate/internal/check"
	"nodegate/internal/telemetry"
)

// Metrics keeps the HTTP port open, and what it serves up to date.
func Metrics(server *telemetry.Server) Output {
	var fault check.Check
	return func(_ context.Context, pass Pass) Result {
		for _, probe := range pass.Probes {
			server.Probed(probe.Name, probe.End-probe.Start, probe.Restart)
		}
		server.Update(pass.Status)
		// A config that does not load may have asked for TLS, or for no port, so the defaults must not open one.
		if pass.Status.Check(check.Config).OK {
			fault = server.Listen(pass.Config.Metrics)
		}
		return Result{Fault: fault}
	}
}
