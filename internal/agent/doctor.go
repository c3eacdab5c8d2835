package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/output"
	"nodegate/internal/register"
	"nodegate/internal/register/identity"
	"nodegate/internal/telemetry"
)

// doctorLimit is above the longest that any monitor takes for its first result, at the default settings.
const doctorLimit = 15 * time.Second

// Doctor runs every check once. It has no outputs and stores nothing, so it changes nothing.
func Doctor(ctx context.Context, o Options) telemetry.Status {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	l := newLoop(ctx, o, func(register.Host) health.Mode { return health.ReportOnly })
	preview := func(_ context.Context, r reading) (step, bool) {
		seen := l.monitors.observe(r)
		seen.OwnsKubeletStart = false
		return step{seen: seen, decision: gate.Decide(l.store.State(), seen.Input), faults: []check.Check{l.daemonCheck(), l.store.Check()}}, true
	}
	_, last, _ := l.run(ctx, preview, allChecked) // what has not answered by the limit is shown as not checked
	s := last.Status
	s.History = l.store.History().Entries()

	// One good probe says nothing about a flapping endpoint, or about a start that fails. The process that holds kubelet knows.
	if live, running := LiveStatus(o); running && live.Phase == gate.HoldingRegistration && s.Phase == live.Phase {
		s.Window = live.Window
		if len(s.Causes) == 0 {
			s.Causes, s.Summary = live.Causes, live.Summary
			for i, c := range s.Checks {
				if other := live.Check(c.Name); other.Blocks() {
					s.Checks[i] = other
				}
			}
		}
	}
	return s
}

// allChecked reports whether every check that can be made has a result.
func allChecked(r reading, pass output.Pass) bool {
	impossible := map[check.Name]bool{
		check.ProviderID: r.configCheck.Blocks(),
		check.Node:       r.host.API.URL == "",
		check.CNI:        pass.Status.Check(check.Runtime).Faulty(),
	}
	return !slices.ContainsFunc(pass.Status.Checks, func(c check.Check) bool { return c.Reason == check.NotChecked && !impossible[c.Name] })
}

func (l *loop) daemonCheck() check.Check {
	switch daemon, running := l.store.DaemonFile().Read(l.o.Clock()); {
	case running:
		return cmp.Or(daemon.Status.Check(check.Agent), check.Pass(check.Agent, "the daemon is running"))
	case l.store.State().ConditionSet:
		return check.Fail(check.AgentDown, "the daemon is not running, and a scheduling hold is on")
	}
	return check.Warn(check.AgentDown, "the daemon is not running")
}

// ProviderID is the ID on record or, before a join, the one that it would get. It asks nothing of the cluster.
func ProviderID(ctx context.Context, o Options) (string, error) {
	r := read(ctx, o, config.Default(), "")
	resolver := r.host.Resolver(o.Root, r.config.ProviderID)
	var id identity.Resolution
	switch {
	case r.host.Situation == gate.Joined:
		id = resolver.Audit(o.records(), nil)
	case r.configCheck.Blocks():
		id.Check = r.configCheck
	default:
		id = resolver.Resolve(ctx, o.records())
	}
	if id.Record.ProviderID == "" {
		return "", fmt.Errorf("there is no providerID: %s", id.Check.Message)
	}
	return id.Record.ProviderID, nil
}
