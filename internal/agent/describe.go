package agent

import (
	"cmp"
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

func (l *loop) checks(in gate.Input) []check.Check {
	var leftovers check.Check
	if l.network.task.running() {
		leftovers = l.network.report.Leftovers
	}
	checks := check.Ordered(in.Stuck, in.Config, in.Kubelet, in.Etcd, in.Endpoint, in.ProviderID, in.Runtime, l.nodeCheck(), in.CNI,
		l.etcdListing, leftovers, cmp.Or(l.daemonCheck(in), l.stateFault, l.portFault))
	return slices.CompactFunc(checks, func(a, b check.Check) bool { return a.Name == b.Name }) // Stuck stands for its check
}

func (l *loop) daemonCheck(in gate.Input) check.Check {
	if l.role != Inspector {
		return check.Check{}
	}
	published, live := l.files.published(Daemon, in.Now)
	switch state := l.files.state.value; {
	case live:
		return cmp.Or(published.Status.Check(check.Agent), check.Pass(check.Agent, "the daemon is running"))
	case state.Marked:
		return check.Fail(check.AgentDown, "the daemon is not running, so the scheduling hold cannot end")
	}
	return check.Warn(check.AgentDown, "the daemon is not running")
}

func (l *loop) describe(d gate.Decision, in gate.Input) telemetry.Status {
	claim := l.identity.claim
	s := telemetry.Status{
		Phase: d.Phase, Situation: in.Situation, NodeName: l.host.NodeName,
		ProviderID: claim.Record.ProviderID, Source: claim.Record.Source, Recorded: claim.Recorded,
		Checks: l.checks(in), Holds: []telemetry.Hold{}, Totals: d.State.Totals,
	}
	// Before there is a Node, a DaemonSet's CNI is bound to be missing.
	due := slices.DeleteFunc(slices.Clone(s.Checks), func(c check.Check) bool {
		return c.Name == check.CNI && in.Situation.Joining() && !in.Policy.HostCNI
	})
	s.Causes = append([]check.Check{}, check.RootCauses(due)...)
	s.Summary = telemetry.Summarize(s, d.Awaiting)
	if l.measuring() && l.endpoint.task.running() {
		s.Window = &telemetry.Window{
			StableSeconds:   l.endpoint.window.Span(in.Now.Up, in.Policy.MaxGap).Seconds(),
			RequiredSeconds: in.Policy.StableFor.Seconds(),
		}
	}
	for _, kind := range gate.Kinds {
		hold := d.State.Hold(kind)
		if hold.Armed.IsZero() {
			continue
		}
		shown := telemetry.Hold{
			Kind: kind, Active: hold.Active, Seconds: hold.Length(in.Now).Seconds(),
			Causes: hold.Causes, Outcome: hold.Outcome, Ended: hold.Ended.Wall,
		}
		if !hold.Since.IsZero() {
			shown.RemainingSeconds = d.Remaining.Seconds()
		}
		s.Holds = append(s.Holds, shown)
	}
	return s
}
