package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

var (
	// These are systemd's words.
	runFailed    = lazy.Regexp(`^\S+: (Failed with result|Scheduled restart job)`)
	runEnded     = lazy.Regexp(`^\S+: (Main|Control) process exited, `)
	killed       = lazy.Regexp(`code=killed|code=dumped|OOM killer|Watchdog timeout|operation timed out`)
	neverStarted = lazy.Regexp(`Failed at step|Failed to (locate|load|run|spawn)|Refusing\.|bad unit file`)

	// These go by how a line or its message begins, since its fields may hold the output of any pod.
	fatalLine = lazy.Regexp(`^(panic: |fatal error: |Error: |containerd: |flag provided but not defined|F\d{4} |` +
		`(time=("[^"]*"|\S+) )?level=(fatal|panic)|\{("\w+":("[^"]*"|[\d.]+),)*"level":"(fatal|panic)")`)
	fatalMessage = lazy.Regexp(`^(command failed$|Failed to (start|listen|initialize))`)
)

// isFatal is true of the line with which kubelet, containerd or Go's runtime exits. Other errors often follow that line.
func isFatal(l unit.Line) bool {
	return fatalLine().MatchString(l.Text) || (l.Structured && fatalMessage().MatchString(l.Message))
}

// failedRuns lists the invocations that have failed, oldest first.
func (g log) failedRuns() (invocations []string) {
	for _, l := range g {
		if l.Program == "systemd" && runFailed().MatchString(l.Text) && !slices.Contains(invocations, l.Invocation) {
			invocations = append(invocations, l.Invocation)
		}
	}
	return invocations
}

// lastFailure is the log of the latest run that failed.
func (s service) lastFailure() log {
	if s.state.value.Phase == unit.Exited && s.state.value.Invocation == "" {
		return s.log.value.during("") // the unit does not load
	}
	if s.state.value.Phase == unit.Exited {
		return s.log.value.during(s.state.value.Invocation)
	}
	if failed := s.log.value.failedRuns(); len(failed) > 0 {
		return s.log.value.during(failed[len(failed)-1])
	}
	return nil
}

// keepsExiting is also true while the present run is no longer than the failed runs before it.
func (s service) keepsExiting() bool {
	const margin = 2 * time.Second
	state, run := s.state.value, s.lastFailure()
	if state.Phase == unit.Exited {
		return true
	}
	if state.Restarts < 2 || len(run) == 0 || (state.Phase != unit.Running && state.Phase != unit.Starting) {
		return false
	}
	lasted := run.find(runEnded()).Time.Sub(run[0].Time)
	return state.Age < min(lasted+margin, 5*time.Minute)
}

// whyItEnded quotes the run's own last words, or else systemd's.
func (g log) whyItEnded() string {
	own, end := g.own(), g.find(runEnded())
	last := own.only(isFatal).last()
	signal := g.only(func(l unit.Line) bool { return l.Program == "systemd" && killed().MatchString(l.Text) })
	switch setup := g.only(func(l unit.Line) bool { return l.FromSystemd() && neverStarted().MatchString(l.Text) }); {
	case last.Structured: // kubelet and the runtime list the settings that they refuse
		return last.Said()
	case last.Text != "":
		return OwnWords(last)
	case len(signal) > 0:
		return signal[0].Text
	case len(setup) > 0:
		return setup[0].Text
	}
	last = cmp.Or(own.only(func(l unit.Line) bool { return l.Severe }).last(), own.last())
	if last.Text == "" {
		return cmp.Or(end, g.last()).Text
	}
	if strings.Contains(end.Text, "Control process") {
		return "a step before its start failed: " + OwnWords(last)
	}
	return OwnWords(last)
}
