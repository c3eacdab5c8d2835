package agent

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

// journal gathers what happened between two passes, for the history and the log.
type journal struct {
	samples []sampled
	edits   []func(*telemetry.History)
	posting bool

	logged   map[check.Name]check.Reason
	phase    gate.Phase
	reminded time.Duration
}

type sampled struct {
	name check.Name
	gate.Sample
	at clock.Instant
}

func (j *journal) sampled(name check.Name, s gate.Sample, now clock.Instant) {
	j.samples = append(j.samples, sampled{name, s, now.At(s.Start)})
}

func (j *journal) note(c check.Check, at clock.Instant) {
	j.edits = append(j.edits, func(h *telemetry.History) { h.Note(c, at, true) })
}

func (j *journal) nextEvent(h telemetry.History, now clock.Instant) (telemetry.Item, bool) {
	i := slices.IndexFunc(h, func(item telemetry.Item) bool {
		age := now.Sub(item.Began) - time.Duration(item.Seconds)*time.Second
		return item.Unposted && age < eventAge && (!item.Ongoing || !telemetry.IsOutage(item.Kind))
	})
	if i < 0 {
		return telemetry.Item{}, false
	}
	return h[i], true
}

func (j *journal) posted(item telemetry.Item, succeeded bool) {
	j.posting = false
	j.edits = append(j.edits, func(h *telemetry.History) {
		for i, other := range *h {
			if succeeded && other.Time.Equal(item.Time) && other.Reason == item.Reason {
				(*h)[i].Unposted = false
			}
		}
	})
}

// tracked are the checks whose troubles go into the history, besides the sampled ones.
var tracked = []check.Name{check.Config, check.Kubelet, check.ProviderID, check.Runtime, check.CNI, check.EtcdEndpoints}

// writeHistory runs under the state's lock.
func (l *loop) writeHistory(before gate.State, d gate.Decision, checks []check.Check, now clock.Instant) error {
	j := &l.journal
	l.files.history.load()
	h := slices.Clone(l.files.history.value)
	for _, edit := range j.edits {
		edit(&h)
	}
	if l.host.Situation == gate.Unconfigured {
		for i := range h {
			h[i].Unposted = false // the next Node, perhaps in another cluster, has nothing to do with these
		}
	}
	// Two observers would tell one outage twice.
	if _, daemonLives := l.files.published(Daemon, now); l.role == Daemon || !daemonLives {
		l.track(&h, d, checks, now)
	}
	for _, kind := range gate.Kinds {
		hold := *d.State.Hold(kind)
		if key := gate.TotalKey(kind, hold.Outcome); d.State.Totals[key] > before.Totals[key] {
			l.logEnd(h.NoteHold(kind, hold), hold.Outcome, d.Awaiting)
		}
	}
	j.samples, j.edits = nil, nil
	return l.files.history.save(h)
}

func (l *loop) track(h *telemetry.History, d gate.Decision, checks []check.Check, now clock.Instant) {
	// What happens during a hold is summed up in that hold's own Event.
	post := d.Phase == gate.Released
	for _, s := range l.journal.samples {
		h.Track(s.name, s.Result, s.at, post)
		if s.Change.Applies() {
			h.Note(s.Change, s.at, post)
		}
	}
	for _, w := range []*windowed{&l.endpoint, &l.etcd} {
		if !w.task.running() {
			h.Track(w.name, check.Check{}, now, false)
		}
	}
	status := telemetry.Status{Checks: checks}
	for _, name := range tracked {
		c := status.Check(name)
		if name == check.EtcdEndpoints && !c.Applies() && l.etcd.task.running() {
			continue // not known yet, which is not the same as mended
		}
		h.Track(name, c, now, post || name == check.EtcdEndpoints || c.Warning)
	}
}

func (l *loop) logEnd(entry telemetry.Entry, outcome gate.Outcome, awaiting []check.Check) {
	if outcome == gate.Passed || outcome == gate.Superseded {
		l.Log.Info(entry.Line())
		return
	}
	l.Log.Warn(entry.Line())
	for _, c := range awaiting {
		l.Log.Warn("still failing: "+c.String(), zap.String("remedy", c.Remedy))
	}
}

// reminder is how often a waiter repeats itself, for whoever is reading kubelet's journal and wondering.
const reminder = 30 * time.Second

// logChanges logs a check when its reason changes, not at each probe.
func (l *loop) logChanges(s telemetry.Status, now clock.Instant) {
	j := &l.journal
	if j.logged == nil {
		j.logged = map[check.Name]check.Reason{}
	}
	for _, c := range s.Checks {
		if c.Reason == check.NotChecked || c.Reason == j.logged[c.Name] {
			continue
		}
		if c.Faulty() || c.Warning {
			l.Log.Warn(c.String(), zap.String("remedy", c.Remedy))
		} else if j.logged[c.Name] != "" || !c.OK {
			l.Log.Info(c.String())
		}
		j.logged[c.Name] = c.Reason
	}
	if s.Phase != j.phase || (l.role == Waiter && now.Up-j.reminded >= reminder) {
		j.phase, j.reminded = s.Phase, now.Up
		l.Log.Info(s.Summary, zap.String("phase", string(s.Phase)))
	}
}
