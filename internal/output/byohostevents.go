package output

import (
	"context"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

// causeRepeat keeps an endpoint that flaps, or a join that is retried, from making an Event each time.
const causeRepeat = 10 * time.Minute

// ByoHostEvents posts an Event on the ByoHost for each cause that its condition shows, and for the end of each hold.
func ByoHostEvents(store *state.Store) Output {
	return (&hostEventWriter{store: store, causes: map[check.Reason]time.Time{}, holds: map[eventKey]bool{}}).apply
}

type hostEventWriter struct {
	store     *state.Store
	notBefore time.Time
	// causes has when each was last posted, and shown is the condition's reason as last seen.
	causes map[check.Reason]time.Time
	shown  check.Reason
	// holds has the entries of the last hour that have been posted.
	holds map[eventKey]bool
}

func (w *hostEventWriter) apply(ctx context.Context, pass Pass) Result {
	m := pass.Management
	if m.Host == nil || time.Now().Before(w.notBefore) {
		return Result{}
	}
	// One that is refused is dropped: the condition says the same.
	posted := func(e kube.Event) bool {
		err := m.Client.Post(ctx, m.Host.Ref(), e)
		if err != nil && !kube.Refused(err) {
			w.notBefore = time.Now().Add(clock.Jitter(eventRetry))
			return false
		}
		return true
	}
	r := m.Host.Report()
	if r != (byoh.Report{}) && r.Reason != w.shown && !r.Routine() && time.Since(w.causes[r.Reason]) > causeRepeat {
		if !posted(kube.Event{Time: pass.Now.Wall, Reason: string(r.Reason), Message: r.Text(), Warning: true}) {
			return Result{}
		}
		w.causes[r.Reason] = time.Now()
	}
	w.shown = r.Reason

	recent := map[eventKey]bool{}
	for _, item := range w.store.History() {
		if item.Kind != telemetry.KindHold || pass.Now.Sub(item.Began) > eventAge {
			continue
		}
		if !w.holds[keyOf(item)] && !posted(eventOf(item)) {
			return Result{}
		}
		w.holds[keyOf(item)], recent[keyOf(item)] = true, true
	}
	w.holds = recent
	return Result{}
}
