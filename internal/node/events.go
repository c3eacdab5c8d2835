package node

import (
	"context"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

// A refused Event is tried again after about 1, 4 and 16 minutes. An apiserver that has just started
// refuses everything for a moment, and an operator may yet grant the access.
const maxRefusals = 4

// EventWriter posts the history's entries as Events on the Node.
type EventWriter struct {
	store   *state.Store
	refused map[string]refusal
	// fault lasts until an Event is accepted, or for as long as an Event would.
	fault   check.Check
	faultAt time.Time
}

type refusal struct {
	count     int
	notBefore time.Time
}

// NewEventWriter returns a writer for that store's history.
func NewEventWriter(store *state.Store) *EventWriter {
	return &EventWriter{store: store, refused: map[string]refusal{}}
}

// Write posts the oldest entry that is due.
func (w *EventWriter) Write(ctx context.Context, n State, now clock.Instant) worker.OutputResult {
	if time.Since(w.faultAt) > telemetry.EventAge {
		w.fault = check.Check{}
		clear(w.refused)
	}
	if n.Node == nil {
		return worker.OutputResult{Fault: w.fault}
	}
	history := w.store.History()
	i := slices.IndexFunc(history, func(item telemetry.Item) bool { return w.isDue(item, now) })
	if i < 0 {
		return worker.OutputResult{Fault: w.fault}
	}
	err := w.post(ctx, n, history[i])
	return worker.OutputResult{Fault: w.fault, Err: err, RetryIn: time.Millisecond}
}

// isDue keeps an outage back until it has a length.
func (w *EventWriter) isDue(item telemetry.Item, now clock.Instant) bool {
	age := now.Sub(item.Began) - time.Duration(item.Seconds)*time.Second
	return item.Unposted && age < telemetry.EventAge && (!item.Ongoing || !telemetry.IsOutage(item.Kind)) &&
		time.Now().After(w.refused[item.Key()].notBefore)
}

// post returns an error only if the apiserver cannot take any Event. Later Events do not wait for a refused Event.
func (w *EventWriter) post(ctx context.Context, n State, item telemetry.Item) error {
	if item.Kind != telemetry.KindHold {
		clock.Sleep(ctx, clock.Jitter(2*time.Second)) // a whole fleet reports the same outage
	}
	key, about := item.Key(), kube.Reference{APIVersion: "v1", Kind: "Node", Name: n.Client.Name, UID: n.Node.Metadata.UID}
	switch err := n.Client.Post(ctx, about, item.Event()); {
	case err == nil:
		w.fault = check.Check{}
	case kube.Refused(err):
		w.fault = check.Warn(check.EventRefused, "the Event %s was refused: %s", item.Reason, n.Client.Explain(err).Message)
		earlier := w.refused[key].count
		w.faultAt, w.refused[key] = time.Now(), refusal{earlier + 1, time.Now().Add(clock.Jitter(time.Minute << (2 * earlier)))}
		if earlier+1 < maxRefusals {
			return nil
		}
	default:
		return err
	}
	delete(w.refused, key)
	w.store.UpdateHistory(func(h *telemetry.History) { // the history's own output reports a file that cannot be written
		for i, other := range *h {
			(*h)[i].Unposted = other.Unposted && other.Key() != key
		}
	})
	return nil
}
