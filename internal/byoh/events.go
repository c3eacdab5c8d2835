package byoh

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

// causeRepeat keeps an endpoint that flaps, or a join that is retried, from making an Event each time.
const causeRepeat = 10 * time.Minute

// EventWriter posts an Event on the ByoHost for each cause that its condition shows, and for the end of each hold.
type EventWriter struct {
	history func() telemetry.History
	// causes has when each cause was last posted, and shown is the condition's reason as last seen.
	causes map[check.Reason]time.Time
	shown  check.Reason
	// holds has the keys of the last hour's entries that have been posted.
	holds map[string]bool
}

// NewEventWriter returns a writer that finds the holds in that history.
func NewEventWriter(history func() telemetry.History) *EventWriter {
	return &EventWriter{history: history, causes: map[check.Reason]time.Time{}, holds: map[string]bool{}}
}

// Write posts what is due. An Event that is refused is dropped, since the condition says the same.
func (w *EventWriter) Write(ctx context.Context, m State, now clock.Instant) worker.OutputResult {
	if m.Host == nil {
		return worker.OutputResult{}
	}
	r := m.Host.Report()
	if r.Reason != "" && r.Reason != w.shown && !r.Routine() && time.Since(w.causes[r.Reason]) > causeRepeat {
		event := kube.Event{Time: now.Wall, Reason: string(r.Reason), Message: r.Text(), Warning: true}
		if err := m.Client.Post(ctx, m.Host.Ref(), event); err != nil && !kube.Refused(err) {
			return worker.OutputResult{Err: err}
		}
		w.causes[r.Reason] = time.Now()
	}
	w.shown = r.Reason

	recent := map[string]bool{}
	for _, item := range w.history() {
		if item.Kind != telemetry.KindHold || now.Sub(item.Began) > telemetry.EventAge {
			continue
		}
		if !w.holds[item.Key()] {
			if err := m.Client.Post(ctx, m.Host.Ref(), item.Event()); err != nil && !kube.Refused(err) {
				return worker.OutputResult{Err: err}
			}
		}
		w.holds[item.Key()], recent[item.Key()] = true, true
	}
	w.holds = recent
	return worker.OutputResult{}
}
