// Package custom makes the operator's own checks.
package custom

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/worker"
)

// heldInterval is the longest time between two runs of a check that a hold waits for, or that has no verdict yet.
const heldInterval = time.Second

// Target says what to check.
type Target struct {
	Checks []config.Check
	// Awaited is the stage that a hold is waiting for, as a check's Holds names it.
	Awaited string
	Node    Node
}

// Monitor runs each check in a goroutine of its own.
type Monitor struct {
	host    Host
	wake    worker.Signal
	running map[string]*running
	node    atomic.Pointer[Node]
}

type running struct {
	*worker.Worker[config.Check, check.Check]
	definition *check.Definition
	awaited    atomic.Bool
}

// NewMonitor returns a monitor that sends wake after each change.
func NewMonitor(host Host, wake worker.Signal) *Monitor {
	return &Monitor{host: host, wake: wake, running: map[string]*running{}}
}

// Definition is that of a check in the config.
func Definition(c config.Check) *check.Definition {
	return check.Define(c.Name, map[string]check.Requirement{
		config.HoldsRegistration: check.ForEveryJoin, config.HoldsScheduling: check.ForSecondStage,
	}[c.Holds])
}

// SetTarget starts and stops checks. A check whose settings have changed starts afresh.
func (m *Monitor) SetTarget(ctx context.Context, target Target) {
	m.node.Store(&target.Node)
	reset := func(_ config.Check, c *check.Check) { *c = check.Unknown(check.Custom, "it has not been run yet") }
	maps.DeleteFunc(m.running, func(name string, r *running) bool {
		gone := !slices.ContainsFunc(target.Checks, func(c config.Check) bool { return c.Name == name })
		if gone {
			r.SetTarget(ctx, config.Check{}, reset, nil)
		}
		return gone
	})
	for _, c := range target.Checks {
		r := m.running[c.Name]
		if r == nil {
			r = &running{Worker: worker.New[config.Check, check.Check](m.wake)}
			m.running[c.Name] = r
		}
		if old, _ := r.Latest(); old != c {
			r.definition = Definition(c)
		}
		if awaited := target.Awaited == c.Holds; !r.awaited.Swap(awaited) && awaited {
			r.Trigger()
		}
		r.SetTarget(ctx, c, reset, func(ctx context.Context, trigger worker.Signal) { m.run(ctx, c, r, trigger) })
	}
}

// Checks has the latest result of each check.
func (m *Monitor) Checks() (checks []check.Check) {
	for _, r := range m.running {
		_, c := r.Latest()
		checks = append(checks, r.definition.Result(c))
	}
	return checks
}

func (m *Monitor) run(ctx context.Context, c config.Check, r *running, trigger worker.Signal) {
	p := &prober{Host: m.host, Check: c, node: func() Node { return *m.node.Load() }}
	var verdict thresholds
	for ctx.Err() == nil {
		began := time.Now()
		result := verdict.add(c, p.probe(ctx))
		if _, old := r.Latest(); result != old {
			r.Update(ctx, func(latest *check.Check) { *latest = result })
		}
		interval := clock.Jitter(c.Interval)
		if r.awaited.Load() || result.Reason.Pending() {
			interval = heldInterval
		}
		select {
		case <-trigger:
		case <-time.After(max(interval-time.Since(began), heldInterval/10)):
		case <-ctx.Done():
		}
	}
}

// thresholds turns a check's runs into its verdict.
type thresholds struct {
	verdict check.Check
	// against counts the runs in a row that disagree with the verdict.
	against int
}

// add counts a run. A new check starts as failing.
func (t *thresholds) add(c config.Check, run check.Check) check.Check {
	t.against++
	switch {
	case run.Reason.Pending(): // there is nothing to look at for the moment, so no earlier run counts
		t.verdict, t.against = run, 0
	case run.OK == t.verdict.OK, run.OK && t.against >= c.SuccessThreshold, !run.OK && t.against >= c.FailureThreshold, run.Warning:
		t.verdict, t.against = run, 0
	case run.OK && t.verdict.Faulty():
		return check.Fail(t.verdict.Reason, "it has passed %d of %d times in a row", t.against, c.SuccessThreshold)
	case run.OK:
		return check.Unknown(check.Custom, fmt.Sprintf("it has passed %d of %d times in a row", t.against, c.SuccessThreshold))
	}
	return t.verdict
}
