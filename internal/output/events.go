package output

import (
	"context"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/node"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

const (
	// eventAge is as long as the apiserver would have kept the Event.
	eventAge   = time.Hour
	eventRetry = time.Minute
	// A refused Event is tried again after about 1, 4 and 16 minutes. An apiserver that has just started
	// refuses everything for a moment, and an operator may yet grant the access.
	maxRefusals = 4
)

// Events posts the history's entries as Events on the Node.
func Events(store *state.Store) Output {
	return (&eventWriter{store: store, refused: map[eventKey]refusal{}}).apply
}

type eventWriter struct {
	store     *state.Store
	notBefore time.Time
	refused   map[eventKey]refusal
	// fault lasts until an Event is accepted, or for eventAge.
	fault   check.Check
	faultAt time.Time
}

type eventKey struct {
	time   int64
	reason string
}

func keyOf(item telemetry.Item) eventKey { return eventKey{item.Time.UnixNano(), item.Reason} }

func eventOf(item telemetry.Item) kube.Event {
	return kube.Event{Time: item.Time, Reason: item.Reason, Message: item.Line(), Warning: item.Warning}
}

type refusal struct {
	count     int
	notBefore time.Time
}

func (w *eventWriter) apply(ctx context.Context, pass Pass) Result {
	if time.Since(w.faultAt) > eventAge {
		w.fault = check.Check{}
		clear(w.refused)
	}
	if pass.Node.Node == nil || time.Now().Before(w.notBefore) {
		return Result{Fault: w.fault}
	}
	history := w.store.History()
	i := slices.IndexFunc(history, func(item telemetry.Item) bool { return w.isDue(item, pass.Now) })
	if i < 0 {
		return Result{Fault: w.fault}
	}
	w.post(ctx, pass.Node, history[i])
	return Result{Fault: w.fault, RetryIn: time.Millisecond}
}

// isDue keeps an outage back until it has a length.
func (w *eventWriter) isDue(item telemetry.Item, now clock.Instant) bool {
	age := now.Sub(item.Began) - time.Duration(item.Seconds)*time.Second
	return item.Unposted && age < eventAge && (!item.Ongoing || !telemetry.IsOutage(item.Kind)) &&
		time.Now().After(w.refused[keyOf(item)].notBefore)
}

func (w *eventWriter) post(ctx context.Context, n node.State, item telemetry.Item) {
	if item.Kind != telemetry.KindHold {
		clock.Sleep(ctx, clock.Jitter(2*time.Second)) // a whole fleet reports the same outage
	}
	key := keyOf(item)
	err := n.Client.Post(ctx, kube.Reference{APIVersion: "v1", Kind: "Node", Name: n.Client.Name, UID: n.Node.Metadata.UID}, eventOf(item))
	switch {
	case err == nil:
		w.fault = check.Check{}
	case kube.Refused(err): // the Events behind it do not wait
		w.fault, w.faultAt = check.Warn(check.EventRefused, "the Event %s was refused: %s", item.Reason, n.Client.Explain(err).Message), time.Now()
		earlier := w.refused[key].count
		w.refused[key] = refusal{count: earlier + 1, notBefore: time.Now().Add(clock.Jitter(eventRetry << (2 * earlier)))}
		if w.refused[key].count < maxRefusals {
			return
		}
	default:
		w.notBefore = time.Now().Add(clock.Jitter(eventRetry))
		return
	}
	delete(w.refused, key)
	w.store.UpdateHistory(func(h *telemetry.History) { // the history's own output reports a file that cannot be written
		for i, other := range *h {
			if keyOf(other) == key {
				(*h)[i].Unposted = false
			}
		}
	})
}
