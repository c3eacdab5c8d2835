package telemetry

import (
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// Changes are what has happened since an output's last pass. An output that is busy skips passes, but misses no change.
type Changes struct {
	Probes []check.Probe
	// Observed are the holds that would have ended.
	Ended, Observed []gate.EndedHold
	// Notes are things that the agent has done to the host.
	Notes []check.Check
}

// Then adds later changes.
func (c Changes) Then(later Changes) Changes {
	return Changes{
		Probes: slices.Concat(c.Probes, later.Probes), Notes: slices.Concat(c.Notes, later.Notes),
		Ended: slices.Concat(c.Ended, later.Ended), Observed: slices.Concat(c.Observed, later.Observed),
	}
}

// RecordActions adds what this process has done.
func (h *History) RecordActions(s Status, changes Changes, now clock.Instant) {
	for _, note := range changes.Notes {
		h.Note(note, now, true)
	}
	for _, ended := range changes.Ended {
		h.NoteHold(ended.Kind, ended.Hold)
	}
	for _, ended := range changes.Observed {
		h.NoteObserved(ended.Kind, ended.Hold)
	}
	// Drop the waiting Events. They would otherwise be posted on the host's next Node, perhaps in another cluster,
	// or after a switch to enforce mode.
	if s.Situation == gate.Unconfigured || s.Observes() {
		for i := range *h {
			(*h)[i].Unposted = false
		}
	}
}

// RecordChecks adds how the checks have changed. probed names the servers that are being probed.
func (h *History) RecordChecks(s Status, probes []check.Probe, probed []check.Name, now clock.Instant) {
	// A fault during a hold gets no Event of its own, since the hold's Event sums it up.
	post := s.Phase == gate.Released
	for _, probe := range probes {
		if probe.Result.Warning { // the server answered, so this is no outage
			probe.Result = check.Check{}
		}
		h.Track(probe.Name, probe.Result, probe.At, post)
		if probe.Change.Applies() {
			h.Note(probe.Change, probe.At, post)
		}
	}
	for _, definition := range s.Checks.Table() {
		c, probing := s.Check(definition.Name), slices.Contains(probed, definition.ProbedWith)
		notKnownYet := probing && !c.Applies()
		switch {
		case definition.History == check.HistoryOfProbes && !probing:
			h.Track(definition.Name, check.Check{}, now, false) // this ends an outage of a server that is no longer probed
		case definition.History == check.HistoryOfChanges && !notKnownYet:
			h.Track(definition.Name, c, now, post || c.Warning)
		}
	}
}
