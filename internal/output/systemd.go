package output

import (
	"context"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Systemd feeds the unit's watchdog at each pass, and shows the summary in `systemctl status`.
// It reports the daemon as ready at once, even during a hold, because the watchdog only runs from then on.
func Systemd() Output {
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) } // does nothing outside systemd
	notify(daemon.SdNotifyReady)
	var shown string
	return func(_ context.Context, pass Pass) Result {
		state := daemon.SdNotifyWatchdog
		if pass.Status.Summary != shown {
			shown = pass.Status.Summary
			state += "\nSTATUS=" + shown
		}
		notify(state)
		return Result{}
	}
}
