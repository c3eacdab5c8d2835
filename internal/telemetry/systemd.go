package telemetry

import "github.com/coreos/go-systemd/v22/daemon"

// NotifySystemd reports that the daemon is up, which is not to say that the gate is open: the watchdog
// has to cover a hold too. The loop calls the result at each pass, to feed the watchdog and set STATUS=.
func NotifySystemd() func(Status) {
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) } // does nothing outside systemd
	notify(daemon.SdNotifyReady)
	var shown string
	return func(s Status) {
		if s.Summary == shown {
			notify(daemon.SdNotifyWatchdog)
			return
		}
		shown = s.Summary
		notify(daemon.SdNotifyWatchdog + "\nSTATUS=" + shown)
	}
}
