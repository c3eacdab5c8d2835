package output

import (
	"context"
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

// History records what this process has done, and how the checks have changed.
func History(store *state.Store) Output {
	return func(_ context.Context, pass Pass) Result { return record(store, pass, true) }
}

// HistoryBesideDaemon leaves the checks to the daemon while that runs. Otherwise each outage would be recorded twice.
func HistoryBesideDaemon(store *state.Store) Output {
	return func(_ context.Context, pass Pass) Result {
		_, daemonRuns := store.DaemonFile().Read(pass.Now)
		return record(store, pass, !daemonRuns)
	}
}

func record(store *state.Store, pass Pass, withChecks bool) Result {
	changed, fault := store.UpdateHistory(func(h *telemetry.History) {
		for _, note := range pass.Notes {
			h.Note(note, pass.Now, true)
		}
		if withChecks {
			recordChecks(h, pass)
		}
		for _, ended := range pass.Ended {
			h.NoteHold(ended.Kind, ended.Hold)
		}
		for _, ended := range pass.Observed {
			h.NoteObserved(ended.Kind, ended.Hold)
		}
		// The next Node, perhaps in another cluster, has nothing to do with these. Nor does a later switch to enforce post them.
		if pass.Status.Situation == gate.Unconfigured || pass.Config.Observes() {
			for i := range *h {
				(*h)[i].Unposted = false
			}
		}
	})
	return Result{Fault: fault, Wake: changed}
}

func recordChecks(h *telemetry.History, pass Pass) {
	// A fault during a hold gets no Event of its own, since the hold's Event sums it up.
	post := pass.Decision.Phase == gate.Released
	for _, probe := range pass.Probes {
		if probe.Result.Warning { // the server answered, so this is no outage
			probe.Result = check.Check{}
		}
		h.Track(probe.Name, probe.Result, probe.At, post)
		if probe.Change.Applies() {
			h.Note(probe.Change, probe.At, post)
		}
	}
	for _, definition := range check.Table {
		c, probing := pass.Status.Check(definition.Name), slices.Contains(pass.Probing, definition.ProbedWith)
		notKnownYet := probing && !c.Applies()
		switch {
		case definition.History == check.HistoryOfProbes && !probing:
			h.Track(definition.Name, check.Check{}, pass.Now, false) // this ends an outage of a server that is no longer probed
		case definition.History == check.HistoryOfChanges && !notKnownYet:
			h.Track(definition.Name, c, pass.Now, post || c.Warning)
		}
	}
}
