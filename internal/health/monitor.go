package health

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// Server is what a Monitor probes: a Target or an EtcdTarget. Values are comparable.
type Server interface {
	// connector may send trigger to ask for a sample out of turn. last is the route of the evidence so far, if any.
	connector(ctx context.Context, network Network, last Route, trigger worker.Signal) connectFunc
	// continues reports whether samples of old are evidence about this server too.
	continues(old Server, rule Rule) bool
}

// Monitor probes one server, and keeps its window.
type Monitor struct {
	// Inherit, if set, returns a window that another process has filled. That window counts if the first sample continues it.
	Inherit func() Window
	// Follow returns the evidence of the process that holds kubelet. The mode Following needs it.
	Follow func() Evidence

	name    check.Name
	clock   clock.Clock
	network Network
	worker  *worker.Worker[target, evidence]
	// owed counts the connections made through Share, until the sampler gives up a turn for each.
	owed atomic.Int32
}

// target is all that the goroutine depends on. The window's length is left out, so that changing it loses no evidence.
type target struct {
	server Server
	mode   Mode
	pace   pace
}

// Evidence is what a monitor's probes have shown. The daemon reads that of `wait`, so that the two do not both probe.
type Evidence struct {
	Window  Window      `json:"window"`
	Listing check.Check `json:"listing,omitzero"`
	// Recent has the latest few probes, oldest first.
	Recent []check.Probe `json:"recent,omitempty"`
}

// recentProbes is how many probes are shown to a follower. Fewer than this end between two of its reads.
const recentProbes = 8

type evidence struct {
	Evidence
	rule  Rule
	shown gate.Endpoint
	// probes have not been taken yet.
	probes []check.Probe
	// unanswered counts the probes that have had no reply.
	unanswered int
}

// Report is what a monitor knows at one moment. It is zero while there is no server to probe.
type Report struct {
	Check check.Check
	// Unconfirmed is set where Check passes, but the latest probe's answer is overdue.
	Unconfirmed check.Check
	Shown       gate.Endpoint
	Evidence

	// Stable is how much of the window's Required length has been filled. Both are zero unless a window is measured.
	Stable, Required time.Duration
}

// NewMonitor returns a monitor for the check of that name, which sends wake after each sample.
func NewMonitor(name check.Name, now clock.Clock, network Network, wake worker.Signal) *Monitor {
	return &Monitor{name: name, clock: now, network: network, worker: worker.New[target, evidence](wake)}
}

// SetTarget stops the probes if server is nil.
func (m *Monitor) SetTarget(ctx context.Context, server Server, rule Rule) {
	var next target
	if server != nil {
		next = target{server, rule.Mode, rule.pace()}
	}
	m.worker.Edit(func(e *evidence) { e.rule = rule })
	var first time.Duration
	reset := func(old target, e *evidence) {
		if old.mode == Following && rule.Measures() {
			first = next.pace.calm // the process that was followed has had this turn
		}
		tooSparse := old.mode == ReportOnly && rule.Measures()
		if server == nil || tooSparse || !server.continues(old.server, rule) {
			*e = evidence{rule: rule, probes: e.probes}
		}
		// The hold's last probe stands for a while, unless the Node's watch fails and triggers one.
		_, isAPIServer := server.(Target)
		if justJoined := old.mode != ReportOnly && !rule.Measures(); justJoined && isAPIServer && e.Window.Latest.OK {
			first = kube.JoinBurst
		}
	}
	m.worker.SetTarget(ctx, next, reset, func(ctx context.Context, trigger worker.Signal) {
		if next.mode == Following {
			m.follow(ctx, rule.ProbeInterval)
		} else {
			m.run(ctx, next, first, trigger)
		}
	})
}

func (m *Monitor) run(ctx context.Context, t target, first time.Duration, trigger worker.Signal) {
	// An extra probe at the very moment when the window would be full saves kubelet up to one interval.
	var fullAt time.Duration
	extra := time.AfterFunc(clock.Never, trigger.Send)
	defer extra.Stop()

	network := m.network
	if t.mode != ReportOnly {
		network = network.rememberingAddresses()
	}
	_, sofar := m.worker.Latest()
	s := sampler{now: m.clock, connect: t.server.connector(ctx, network, sofar.Window.Route, trigger), pace: t.pace, owed: &m.owed}
	s.report = func(s Sample) {
		m.worker.Update(ctx, func(e *evidence) {
			m.record(e, s)
			if at := e.Window.First + e.rule.StableFor; t.mode == Holding && s.Result.OK && at != fullAt && e.Window.Last < at {
				fullAt = at
				extra.Reset(at - m.clock().Up)
			}
		})
	}
	s.run(ctx, first, trigger)
}

func (m *Monitor) record(e *evidence, s Sample) {
	now := m.clock()
	if m.Inherit != nil && !e.Window.Latest.Applies() {
		if inherited := m.Inherit(); !inherited.changeAt(s, e.rule).Applies() && s.Result.OK {
			e.Window = inherited
		}
	}
	if e.shown.FirstResponse.IsZero() && (s.Result.OK || s.Result.Reason == check.ReadyzFailing) {
		e.shown.FirstResponse = now
	}
	e.shown.Answered, e.shown.Loopback, e.shown.Local = e.shown.Answered || s.Connected, s.Loopback, s.Local
	// An outage lasts from the start of the first probe that fails to the end of the first that passes.
	probe := check.Probe{Name: m.name, At: now.At(s.End), Took: s.End - s.Start, Result: s.Result, Change: s.Change}
	if !s.Result.OK {
		probe.At = now.At(s.Start)
	}
	if !answered(s.Result) {
		e.unanswered++
	}
	e.Window, probe.Restart = e.Window.Add(s, e.rule)
	e.Listing, e.probes = s.Listing, append(e.probes, probe)
	if e.rule.Mode == Holding {
		e.Recent = append(slices.Clone(e.Recent[max(0, len(e.Recent)+1-recentProbes):]), probe)
	}
}

// follow keeps the window that it has until the other process has one, since that process may be about to inherit it.
func (m *Monitor) follow(ctx context.Context, interval time.Duration) {
	var last check.Probe
	for again := true; again; again = clock.Sleep(ctx, interval) {
		other := m.Follow()
		seen := slices.IndexFunc(other.Recent, func(p check.Probe) bool { return p.At.Up == last.At.Up && p.Took == last.Took })
		if news := other.Recent[seen+1:]; len(news) > 0 {
			last = news[len(news)-1]
			m.worker.Update(ctx, func(e *evidence) {
				e.Window, e.Listing, e.probes = other.Window, other.Listing, append(e.probes, news...)
			})
		}
	}
}

// Trigger asks for a probe now.
func (m *Monitor) Trigger() { m.worker.Trigger() }

// Report applies the rule to the samples so far.
func (m *Monitor) Report(now clock.Instant) Report {
	target, e := m.worker.Latest()
	if target.server == nil {
		return Report{}
	}
	r := Report{Check: e.Window.Check(m.name, now.Up, e.rule), Shown: e.shown, Evidence: Evidence{Listing: e.Listing}}
	if r.Check.OK && e.Window.overdue(now.Up, e.rule) {
		r.Unconfirmed = check.Unknown(m.name, "the latest probe has not been answered yet")
	}
	if e.rule.Measures() {
		r.Evidence, r.Stable, r.Required = e.Evidence, e.Window.Span(now.Up, e.rule), e.rule.StableFor
	}
	return r
}

// TakeProbes returns the probes that have ended since it was last called.
func (m *Monitor) TakeProbes() (probes []check.Probe) {
	m.worker.Edit(func(e *evidence) { probes, e.probes = e.probes, nil })
	return probes
}
