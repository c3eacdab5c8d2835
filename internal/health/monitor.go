package health

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/worker"
)

// Server is what a Monitor probes: a Target or an EtcdTarget. Values are comparable.
type Server interface {
	// newProbe may send trigger to ask for a sample out of turn.
	newProbe(ctx context.Context, network Network, trigger worker.Signal) probeFunc
	// continues reports whether samples of old are evidence about this server too.
	continues(old Server, rule Rule) bool
}

// Monitor probes one server, and keeps its window.
type Monitor struct {
	// Inherit, if set, returns a window that another process has filled. That window counts if the first sample continues it.
	Inherit func() Window

	name    check.Name
	clock   clock.Clock
	network Network
	worker  *worker.Worker[target, evidence]
}

// target is all that the goroutine depends on. The window's length is left out, so that changing it loses no evidence.
type target struct {
	server            Server
	mode              Mode
	interval, timeout time.Duration
}

type evidence struct {
	rule    Rule
	window  Window
	listing check.Check
	shown   gate.Endpoint
	probes  []check.Probe
}

// Report is what a monitor knows at one moment. It is zero while there is no server to probe.
type Report struct {
	Check check.Check
	// Unconfirmed is set where Check passes, but the latest probe's answer is overdue.
	Unconfirmed check.Check
	Listing     check.Check
	Shown       gate.Endpoint

	// Window is zero unless one is measured. Stable of its Required length has been filled.
	Window           Window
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
		next = target{server, rule.Mode, rule.ProbeInterval, rule.ProbeTimeout}
	}
	m.worker.Edit(func(e *evidence) { e.rule = rule })
	reset := func(old target, e *evidence) {
		tooSparse := old.mode == ReportOnly && rule.Measures()
		if server == nil || tooSparse || !server.continues(old.server, rule) {
			*e = evidence{rule: rule, probes: e.probes}
		}
	}
	m.worker.SetTarget(ctx, next, reset, func(ctx context.Context, trigger worker.Signal) { m.run(ctx, server, rule, trigger) })
}

func (m *Monitor) run(ctx context.Context, server Server, rule Rule, trigger worker.Signal) {
	// An extra probe at the very moment when the window would be full saves kubelet up to one interval.
	var fullAt time.Duration
	extra := time.AfterFunc(clock.Never, trigger.Send)
	defer extra.Stop()

	network := m.network
	if rule.Measures() {
		network = network.rememberingAddresses()
	}
	probes := &timeouts{base: rule.probeTimeout(), probe: server.newProbe(ctx, network, trigger)}
	sample(ctx, m.clock, probes, rule.pace(), trigger, func(s Sample) {
		m.worker.Update(ctx, func(e *evidence) {
			m.record(e, s)
			if at := e.window.First + e.rule.StableFor; rule.Mode == GatingJoin && s.Result.OK && at != fullAt && e.window.Last < at {
				fullAt = at
				extra.Reset(at - m.clock().Up)
			}
		})
	})
}

func (m *Monitor) record(e *evidence, s Sample) {
	now := m.clock()
	if m.Inherit != nil && !e.window.Latest.Applies() {
		if inherited := m.Inherit(); !inherited.changeAt(s, e.rule).Applies() && s.Result.OK {
			e.window = inherited
		}
	}
	if e.shown.FirstResponse.IsZero() && (s.Result.OK || s.Result.Reason == check.ReadyzFailing) {
		e.shown.FirstResponse = now
	}
	e.shown.Answered, e.shown.Loopback, e.shown.Local = e.shown.Answered || s.Connected, s.Loopback, s.Local
	var restart check.Check
	e.window, restart = e.window.Add(s, e.rule)
	e.listing = s.Listing
	e.probes = append(e.probes, check.Probe{
		Name: m.name, At: now.At(s.Start), Took: s.End - s.Start, Result: s.Result, Change: s.Change, Restart: restart,
	})
}

// Trigger asks for a probe now.
func (m *Monitor) Trigger() { m.worker.Trigger() }

// Report applies the rule to the samples so far.
func (m *Monitor) Report(now clock.Instant) Report {
	target, e := m.worker.Latest()
	if target.server == nil {
		return Report{}
	}
	r := Report{Check: e.window.Check(m.name, now.Up, e.rule), Listing: e.listing, Shown: e.shown}
	if r.Check.OK && e.window.overdue(now.Up, e.rule) {
		r.Unconfirmed = check.Unknown(m.name, "the latest probe has not been answered yet")
	}
	if e.rule.Measures() {
		r.Window, r.Stable, r.Required = e.window, e.window.Span(now.Up, e.rule), e.rule.StableFor
	}
	return r
}

// TakeProbes returns the probes that have ended since it was last called.
func (m *Monitor) TakeProbes() (probes []check.Probe) {
	m.worker.Edit(func(e *evidence) { probes, e.probes = e.probes, nil })
	return probes
}
